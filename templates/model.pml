/*
{%- for line in header %}
 *{% if !line.is_empty() %} {{ line }}{% endif %}
{%- endfor %}
 */
{%- for values in symbols %}
{% for value in values %}
#define {{ value.head }} {{ value.body }}
{%- endfor %}
{%- endfor %}
{%- for block in declarations %}
{% for line in block %}
{{ line }}
{%- endfor %}
{%- endfor %}
{%- if !temporaries.is_empty() %}

/* Used within a step, and zero between steps. */
{%- for declaration in temporaries %}
{{ declaration }}
{%- endfor %}
{%- endif %}

bit {{ fingerprint }};  /* tells `tracelift lift` which model a trail belongs to */
{%- if has_set_up %}
bool set_up;  /* the design starts in the state after `init` */
{%- endif %}
{%- if is_reducible %}
bool not_reduced;  /* the one shared variable, so that only the steps that run alone count as independent */
{%- endif %}
{%- if !functions.is_empty() %}
{% for function in functions %}
#define {{ function.head }} {{ function.body }}
{%- endfor %}
{%- endif %}
{%- if let Some(count) = targets %}

/* Each thing that is sought is an error only once, so that one search leaves a trail to each. */
c_decl { static char sighted_[{{ count + 2 }}]; }
#define is_new(number) c_expr { !sighted_[number] }
#define sight(number) c_code { sighted_[number] = 1; }; printf("@@ sighted %d\n", number); assert(false)
{%- endif %}
{%- if is_counted %}

c_decl {
  static unsigned long long proper_ends_, dead_ends_;
  __attribute__((destructor)) static void print_ends_(void) { printf("@@ ends %llu %llu\n", proper_ends_, dead_ends_); }
}
{%- endif %}
{%- if may_stop %}

/* A step that faults or reaches a bound halts the model, since nothing is known beyond it. */
bool step_faulted, bound_reached;
#define model_halted (step_faulted || bound_reached)
{%- if let Some(count) = targets %}
#define halt_unless(test, cause, number) \
    if :: !(test) -> cause = true; if :: is_new(number) -> sight(number) :: else fi; goto step_end :: else fi
#define fault_unless(test) halt_unless(test, step_faulted, {{ count }})
#define bound_unless(test) halt_unless(test, bound_reached, {{ count + 1 }})
{%- else %}
#define halt_unless(test, cause) if :: !(test) -> cause = true; {% if asserts_at_stop %}assert(!cause); {% endif %}goto step_end :: else fi
#define fault_unless(test) halt_unless(test, step_faulted)
#define bound_unless(test) halt_unless(test, bound_reached)
{%- endif %}
{%- endif %}
{%- for inline in inlines %}

/* {{ inline.comment }} */
{%- for condition in inline.macros %}
#define {{ condition.head }} {{ condition.body }}
{%- endfor %}
inline {{ inline.head }} {
{%- for line in inline.lines %}
  {{ line }}
{%- endfor %}
}
{%- endfor %}
{%- if !status.is_empty() %}
{% for condition in status %}
#define {{ condition.head }} {{ condition.body }}
{%- endfor %}
{%- endif %}
{%- if let Some(monitor) = monitor %}

/*
 * Fairness. The obligations take turns, and a turn passes when a step meets the obligation or it is
 * excused. A run is fair if it completes round after round.
{%- if !monitor.strong.is_empty() %}
 * A strong obligation is owed from when it is enabled until it is met. The rounds may start at any
 * time, which forgives what is enabled only finitely often.
{%- endif %}
 */
#define OBLIGATIONS {{ monitor.count }}
{%- if monitor.strong.is_empty() %}
{{ monitor.turn_type }} fairness_turn;
{%- else %}
#define NOT_STARTED (OBLIGATIONS + 1)
{{ monitor.turn_type }} fairness_turn = {{ monitor.count + 1 }};
bool fairness_owed[{{ monitor.strong.len() }}];
{%- endif %}
bool round_complete;
#define fair_round {% if may_stop %}(round_complete || model_halted){% else %}round_complete{% endif %}
#define obligation_met(number) fairness_turn = (fairness_turn == number -> fairness_turn + 1 : fairness_turn)
#define {{ monitor.excused.head }} {{ monitor.excused.body }}
#define watch_fairness \
{%- if !monitor.strong.is_empty() %}
  if \
  :: d_step { fairness_turn == NOT_STARTED -> fairness_turn = 0 } \
  :: fairness_turn == NOT_STARTED \
  :: d_step { \
       fairness_turn != NOT_STARTED -> \
{%- for enabled in monitor.strong %}
       fairness_owed[{{ loop.index0 }}] = (fairness_owed[{{ loop.index0 }}] || {{ enabled }}); \
{%- endfor %}
{%- else %}
     d_step { \
{%- endif %}
       do :: is_excused -> fairness_turn++ :: else -> break od; \
       round_complete = (fairness_turn == OBLIGATIONS); \
       fairness_turn = fairness_turn % OBLIGATIONS \
     }
{%- if !monitor.strong.is_empty() %} \
  fi
{%- endif %}
{%- endif %}
{%- for proctype in proctypes %}

{% if !has_set_up %}active {% endif %}proctype {{ proctype.name }}({{ proctype.parameter }})
{%- if may_stop && monitor.is_none() && !proctype.is_independent %} provided (!model_halted){% endif %} {
{%- if may_stop && monitor.is_some() %}
  {
{%- endif %}
  do
{%- if monitor.is_some() %}
  :: atomic {
       if
{%- for option in proctype.options %}
       :: d_step { {{ option }} }
{%- endfor %}
       fi;
       watch_fairness
     }
{%- else %}
{%- for option in proctype.options %}
  :: d_step { {{ option }} }
{%- else %}
  :: d_step { false -> skip }
{%- endfor %}
{%- endif %}
  od
{%- if may_stop && monitor.is_some() %}
  } unless { model_halted; do :: d_step { true -> skip } od }  /* blocking inside `atomic` would give false cycles */
{%- endif %}
}
{%- endfor %}
{%- if has_set_up %}

init {
  atomic {
{%- for statements in set_up %}
    d_step {
{%- for statement in statements %}
      {{ statement }};
{%- endfor %}
    };
{%- endfor %}
{%- for proctype in proctypes %}
{%- for argument in proctype.arguments %}
    run {{ proctype.name }}({{ argument }});
{%- endfor %}
{%- endfor %}
    set_up = true
  }
}
{%- endif %}
{%- if !conditions.is_empty() %}
{% for condition in conditions %}
#define {{ condition.head }} {{ condition.body }}
{%- endfor %}
{%- endif %}
{%- for (comment, lines) in claims %}

/* {{ comment|join("\n   ") }} */
{%- for line in lines %}
{{ line }}
{%- endfor %}
{%- endfor %}
