// Written by tracelift. It runs sequences of calls on each component that has a hand-written model, and fails if no
// choices of the model give the same results and the same rows.
// Compile it with the application, the models and the harness, and run `java -Ddepth=2 ConformanceTest`.

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TreeMap;
import java.util.stream.Collectors;
import tracelift.Model;

final class ConformanceTest {
    /** The length of the longest sequence. */
    private static final int DEPTH = Integer.getInteger("depth", 2);
    private static final List<String> TABLES = List.of({{ tables|join(", ") }});

    private final Class<?> component;
    private final Class<?> model;
    private final List<Call> calls = new ArrayList<>();

    private ConformanceTest(Class<?> component, Class<?> model) {
        this.component = component;
        this.model = model;
    }

    public static void main(String[] arguments) throws Exception {
{%- for pair in pairs %}
        new ConformanceTest({{ pair.component }}.class, {{ pair.model }}.class)
{%- for (name, parameters) in pair.operations %}
            .operation({{ name }}
{%- for values in parameters %},
                new Object[] { {{ values }} }
{%- endfor %})
{%- endfor %}
{%- for name in pair.skipped %}
            .untested({{ name }})
{%- endfor %}
            .run();
{%- endfor %}
    }

    private static final class Call {
        final String name;
        final List<Object> arguments;

        Call(String name, List<Object> arguments) {
            this.name = name;
            this.arguments = arguments;
        }

        Object on(Object receiver) throws Exception {
            for (Method method : receiver.getClass().getMethods()) {
                if (method.getName().equals(name) && method.getParameterCount() == arguments.size()) {
                    try {
                        method.setAccessible(true);
                        return method.invoke(receiver, arguments.toArray());
                    } catch (IllegalArgumentException overload) {
                        continue;
                    } catch (InvocationTargetException wrapped) {
                        if (wrapped.getCause() instanceof Error) {
                            throw (Error) wrapped.getCause();
                        }
                        throw (Exception) wrapped.getCause();
                    }
                }
            }
            throw new AssertionError(receiver.getClass().getName() + " cannot take the call " + this);
        }

        @Override
        public String toString() {
            return name + arguments.stream().map(String::valueOf).collect(Collectors.joining(", ", "(", ")"));
        }
    }

    /** Every list with one item from each of the given ones. */
    private static <T> List<List<T>> product(List<List<T>> choices) {
        List<List<T>> lists = List.of(List.of());
        for (List<T> options : choices) {
            List<List<T>> longer = new ArrayList<>();
            for (List<T> start : lists) {
                for (T option : options) {
                    longer.add(new ArrayList<>(start));
                    longer.get(longer.size() - 1).add(option);
                }
            }
            lists = longer;
        }
        return lists;
    }

    private ConformanceTest operation(String name, Object[]... parameters) {
        List<List<Object>> choices = Arrays.stream(parameters).map(Arrays::asList).collect(Collectors.toList());
        product(choices).forEach(arguments -> calls.add(new Call(name, arguments)));
        return this;
    }

    private ConformanceTest untested(String name) {
        System.out.println(component.getSimpleName() + "." + name + " is not tested: it takes an object.");
        return this;
    }

    private void run() throws Exception {
        int tested = 0;
        for (int length = 1; length <= DEPTH; length++) {
            for (List<Call> sequence : product(java.util.Collections.nCopies(length, calls))) {
                List<String> observed = observe(sequence, false);
                if (!Model.someRun(() -> observed.equals(observe(sequence, true)))) {
                    throw new AssertionError(model.getSimpleName() + " cannot do what " + component.getSimpleName()
                        + " does: " + String.join("; ", observed));
                }
                tested++;
            }
        }
        System.out.println(model.getSimpleName() + " covers " + component.getSimpleName() + " on " + tested + " sequences.");
    }

    /** What each call gives on an empty database, and the rows that are left; null if the model rules the run out. */
    private List<String> observe(List<Call> sequence, boolean modelled) throws Exception {
        {{ harness }} app = new {{ harness }}();
        Object receiver = modelled ? wire(app) : app.component(component);
        List<String> observed = new ArrayList<>();
        for (Call call : sequence) {
            try {
                observed.add(call + " gives " + app.transaction(() -> call.on(receiver)));
            } catch (Exception thrown) {
                observed.add(call + " throws " + thrown.getClass().getSimpleName());
            } catch (Error error) {
                if (Model.isRuledOut(error)) {
                    return null;
                }
                throw error;
            }
        }
        for (String table : TABLES) {
            app.rows(table).stream().map(row -> table + " has " + new TreeMap<>(row)).sorted().forEach(observed::add);
        }
        return observed;
    }

    /** The model, with the components that its constructor asks for. */
    private Object wire({{ harness }} app) throws Exception {
        Constructor<?> constructor = model.getDeclaredConstructors()[0];
        List<Object> components = new ArrayList<>();
        for (Class<?> parameter : constructor.getParameterTypes()) {
            components.add(app.component(parameter));
        }
        constructor.setAccessible(true);
        return constructor.newInstance(components.toArray());
    }
}
