//! The words that a name in a PROMELA file must not be.

use crate::checker::names::{identifier, is_among};

/// From SPIN 6.5's lexer, with the operators of `ltl`, and what the C preprocessor defines.
const PROMELA: &str = "active assert atomic bit bool break byte c_code c_decl c_expr c_state c_track chan D_proctype \
    d_step do else empty enabled eval false fi for full get_priority goto hidden if in init inline int len local ltl \
    mtype nempty never nfull notrace od of pc_value pid printf printm priority proctype provided return run select \
    set_priority short show skip timeout trace true typedef unless unsigned xr xs STDIN U V W X always eventually \
    until stronguntil weakuntil release next implies equivalent linux unix defined T0_init accept_init accept_all";

/// What the template and the claims declare.
const OWN: &str = "set_up step_end step_faulted bound_reached model_halted halt_unless fault_unless bound_unless \
    run_ended is_new sight not_reduced fairness_turn fairness_owed fair_round round_complete obligation_met is_excused \
    watch_fairness OBLIGATIONS NOT_STARTED";

/// C's keywords, and the macros and members with a small letter that `pan.c` and its headers define.
const C: &str = "asm auto case char const continue default double enum extern float long register restrict signed \
    sizeof static struct switch typeof union void volatile while errno stdin stdout stderr rand sv uchar uint ulong \
    ushort wasnew UnBlock IfNotBlocked StackSize SpinVersion PanSource Pclaim Pinit G_int G_long L_tmpnam L_ctermid \
    P_tmpdir st_atime st_ctime st_mtime";

fn is_numbered(word: &str, stems: &[&str]) -> bool {
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    stem != word && stems.contains(&stem)
}

pub fn is_reserved(word: &str) -> bool {
    is_among(PROMELA, word)
        || is_among(OWN, word)
        || is_among(C, word)
        || is_numbered(word, &["T0_S", "T1_S", "accept_S", "Air", "minseq", "maxseq"])
        || ["si_", "sa_", "sigev_"].iter().any(|prefix| word.starts_with(prefix))
}

/// A variable's name gets into `pan.c`, where hundreds of words in capitals are macros.
pub fn for_c(name: &str) -> String {
    let word = identifier(name);
    let may_be_macro = !word.contains(char::is_lowercase) && word.matches(char::is_uppercase).count() > 1;
    if may_be_macro { word + " var" } else { word }
}
