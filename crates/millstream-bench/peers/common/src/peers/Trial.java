package peers;

import java.util.concurrent.locks.LockSupport;

/** One pass of events through a job: starts the clock and gathers what the sinks saw. */
public final class Trial {
    /** Time for the rest of the job to start before the first event leaves. */
    private static final long SETTLE_NS = 300_000_000;

    public final long events;
    volatile long startNs;
    long endNs;
    long count;
    long checksum;

    Trial(long events) {
        this.events = events;
    }

    /** Called by the one source before it emits event i. */
    public void release(long i) {
        if (i == 0) {
            long due = System.nanoTime() + SETTLE_NS;
            for (long left; (left = due - System.nanoTime()) > 0; ) {
                LockSupport.parkNanos(left);
            }
            startNs = System.nanoTime();
        }
    }

    /** Called by each sink after its last event. */
    public synchronized void finish(long sinkCount, long sinkChecksum) {
        endNs = System.nanoTime();
        count += sinkCount;
        checksum += sinkChecksum;
    }
}
