package peers;

/** What every peer's limits job is told. */
public record LimitsOptions(String brokers, String in, String out, long limit, int parallelism) {
    public static LimitsOptions from(Args args) {
        return new LimitsOptions(
                args.text("--brokers"),
                args.text("--in"),
                args.text("--out"),
                args.number("--limit", 0),
                Math.toIntExact(args.number("--parallelism", 1, 1)));
    }

    /** Names the job's group and transactions, so that a restart or a second process is the same job. */
    public String id() {
        return "limits-" + out;
    }
}
