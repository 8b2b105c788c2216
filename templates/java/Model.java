package tracelift;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;

/** What hand-written models choose with. tracelift explores every choice, and so does {@link #someRun}. */
public final class Model {
    /** Marks a class as the model of a component. */
    public @interface Replaces {
        Class<?> value();
    }

    /** Ends a run whose choices the model rules out. */
    private static final class RuledOut extends Error {
        private static final long serialVersionUID = 1;
    }

    /** For each choice of the current run, the option that is taken and how many there are. */
    private static final List<int[]> script = new ArrayList<>();
    private static int made;

    private Model() {}

    public static boolean either() {
        return pick(2) == 1;
    }

    public static int between(int low, int high) {
        return low + pick(high - low + 1);
    }

    @SafeVarargs
    public static <T> T oneOf(T... options) {
        return options[pick(options.length)];
    }

    /** Rules out the choices that led here, unless the condition holds. */
    public static void require(boolean condition) {
        if (!condition) {
            throw new RuledOut();
        }
    }

    public static boolean isRuledOut(Throwable thrown) {
        return thrown instanceof RuledOut;
    }

    /** Repeats a run with every sequence of choices until it answers true. */
    public static boolean someRun(Callable<Boolean> run) throws Exception {
        script.clear();
        do {
            made = 0;
            if (run.call()) {
                return true;
            }
            script.subList(made, script.size()).clear();
            while (!script.isEmpty() && ++script.get(script.size() - 1)[0] == script.get(script.size() - 1)[1]) {
                script.remove(script.size() - 1);
            }
        } while (!script.isEmpty());
        return false;
    }

    private static int pick(int options) {
        if (made == script.size()) {
            script.add(new int[] {0, options});
        }
        return script.get(made++)[0];
    }
}
