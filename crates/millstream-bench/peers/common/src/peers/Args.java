package peers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A command line. Reading a part takes it away, so that {@link #end} can refuse the rest. */
public final class Args {
    private final List<String> rest;

    public Args(String[] args) {
        rest = new ArrayList<>(Arrays.asList(args));
    }

    /** The first word, which must be one of the choices. */
    public String word(String... choices) {
        if (rest.isEmpty() || !List.of(choices).contains(rest.get(0))) {
            refuse("expected one of: " + String.join(", ", choices));
        }
        return rest.remove(0);
    }

    public boolean flag(String name) {
        return rest.remove(name);
    }

    public String text(String name) {
        int at = rest.indexOf(name);
        if (at < 0 || at == rest.size() - 1) {
            refuse("missing " + name + " VALUE");
        }
        rest.remove(at);
        return rest.remove(at);
    }

    public long number(String name, long least) {
        String text = text(name);
        if (!text.matches("[0-9]{1,18}") || Long.parseLong(text) < least) {
            refuse(name + " takes a whole number, at least " + least);
        }
        return Long.parseLong(text);
    }

    public long number(String name, long least, long otherwise) {
        return rest.contains(name) ? number(name, least) : otherwise;
    }

    public void end() {
        if (!rest.isEmpty()) {
            refuse("unexpected: " + String.join(" ", rest));
        }
    }

    private static void refuse(String why) {
        System.err.println("peer: " + why);
        System.exit(2);
    }
}
