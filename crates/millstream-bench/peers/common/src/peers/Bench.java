package peers;

import java.util.Locale;
import java.util.function.LongUnaryOperator;

/** Warms a job up, measures one trial, checks its checksum and prints one JSON line. */
public record Bench(long events, long warmupSeconds) {
    /** Runs a trial's events to the end. */
    public interface Job {
        void run(Trial trial) throws Exception;
    }

    public static Bench from(Args args) {
        return new Bench(args.number("--events", 1), args.number("--warmup-s", 0, 8));
    }

    /** The label is the line's first JSON members; expected maps a count of events to its checksum. */
    public void measure(String label, LongUnaryOperator expected, Job job) throws Exception {
        warmUp(job);
        Trial trial = new Trial(events);
        job.run(trial);
        if (trial.count != events || trial.checksum != expected.applyAsLong(events)) {
            throw new IllegalStateException("wrong result: " + trial.count + " events, checksum "
                    + Long.toUnsignedString(trial.checksum));
        }
        System.out.printf(Locale.ROOT, "{%s,\"events\":%d,\"events_per_s\":%.0f,\"checksum\":%s}%n",
                label, events, events * 1e9 / (trial.endNs - trial.startNs),
                Long.toUnsignedString(trial.checksum));
    }

    private void warmUp(Job job) throws Exception {
        long until = System.nanoTime() + warmupSeconds * 1_000_000_000;
        while (System.nanoTime() - until < 0) {
            job.run(new Trial(3_000_000));
        }
        System.gc();
    }
}
