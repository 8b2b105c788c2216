// Written by tracelift. It makes the calls of a counter-example, and fails for as long as they have the same outcome.
// Compile it with the application and its harness, and run `java CounterExampleTest`.

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;

final class CounterExampleTest {
    private static final String PROPERTY = {{ property }};
    /** Stands for any value but null. */
    private static final String SET = new String("(set)");

    private final {{ harness }} app = new {{ harness }}();
    private Throwable thrown;
    private int callsMade;

    private CounterExampleTest() throws Exception {}

    public static void main(String[] arguments) throws Exception {
        CounterExampleTest.class.getClassLoader().setDefaultAssertionStatus(true);
        CounterExampleTest test = new CounterExampleTest();
        if (test.happens()) {
            throw new AssertionError("the counter-example happens, which violates " + PROPERTY, test.thrown);
        }
        System.out.println("The counter-example does not happen; " + test.callsMade + " of its calls were made.");
        if (test.thrown != null) {
            System.out.println("The last one threw " + test.thrown);
        }
    }

    private boolean happens() throws Exception {
{%- for (told, call) in calls %}
        // {{ told }}
        call(() -> {{ call }});
{%- endfor %}
{%- if let Some(symptom) = symptom %}
        return callsMade == {{ calls.len() }} && threw("{{ symptom }}");
{%- else %}
        return thrown == null
{%- for (table, rows) in tables %}
            && holds({{ table }}
{%- for row in rows %},
                new String[] { {{ row }} }
{%- endfor %})
{%- endfor %};
{%- endif %}
    }

    private interface Call {
        void make() throws Exception;
    }

    /** Makes a call in a transaction of its own, unless an earlier one has failed. */
    private void call(Call call) {
        if (thrown != null) {
            return;
        }
        callsMade++;
        try {
            app.transaction(() -> {
                call.make();
                return null;
            });
        } catch (Exception | AssertionError failure) {
            thrown = failure;
        }
    }
{%- if symptom.is_some() %}

    /** Whether the last call's exception or one of its causes is of a class whose simple name matches. */
    private boolean threw(String pattern) {
        for (Throwable cause = thrown; cause != null; cause = cause.getCause()) {
            for (Class<?> type = cause.getClass(); type != null; type = type.getSuperclass()) {
                if (type.getSimpleName().matches(pattern)) {
                    return true;
                }
            }
        }
        return false;
    }
{%- else %}

    /** Whether a table has just these rows, each given as columns and their values in turn. */
    private boolean holds(String table, String[]... expected) throws Exception {
        List<Map<String, Object>> rows = new ArrayList<>(app.rows(table));
        for (String[] cells : expected) {
            Map<String, Object> match = rows.stream().filter(row -> matches(row, cells)).findFirst().orElse(null);
            if (match == null) {
                return false;
            }
            rows.remove(match);
        }
        return rows.isEmpty();
    }

    private static boolean matches(Map<String, Object> row, String[] cells) {
        Map<String, Object> columns = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        columns.putAll(row);
        for (int at = 0; at < cells.length; at += 2) {
            if (!columns.containsKey(cells[at])) {
                throw new IllegalStateException("the harness gives no column " + cells[at] + " in " + row);
            }
            Object actual = columns.get(cells[at]);
            if (cells[at + 1] == SET ? actual == null : !text(actual).equals(text(cells[at + 1]))) {
                return false;
            }
        }
        return true;
    }

    private static String text(Object value) {
        if (value instanceof Number) {
            return new BigDecimal(value.toString()).stripTrailingZeros().toPlainString();
        }
        String text = value instanceof UUID ? "" + ((UUID) value).getLeastSignificantBits() : String.valueOf(value);
        return text.equals("true") ? "1" : text.equals("false") ? "0" : text;
    }
{%- endif %}

    /** An object with these fields, given as names and values in turn. */
    private static <T> T object(Class<T> type, Object... fields) throws ReflectiveOperationException {
        Constructor<?> constructor = null;
        for (Constructor<?> candidate : type.getDeclaredConstructors()) {
            if (constructor == null || candidate.getParameterCount() < constructor.getParameterCount()) {
                constructor = candidate;
            }
        }
        List<Object> blanks = new ArrayList<>();
        for (Class<?> parameter : constructor.getParameterTypes()) {
            blanks.add(java.lang.reflect.Array.get(java.lang.reflect.Array.newInstance(parameter, 1), 0));
        }
        constructor.setAccessible(true);
        T object = type.cast(constructor.newInstance(blanks.toArray()));
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            for (Field field : owner.getDeclaredFields()) {
                for (int at = 0; at < fields.length; at += 2) {
                    if (field.getName().equals(fields[at])) {
                        field.setAccessible(true);
                        field.set(object, fields[at + 1]);
                    }
                }
            }
        }
        return object;
    }
}
