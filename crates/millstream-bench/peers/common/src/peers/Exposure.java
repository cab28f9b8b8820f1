package peers;

import peers.wire.Evaluation;
import peers.wire.Kind;

/** The totals of one account in one symbol, and the rules that move them. */
public final class Exposure {
    public long position;
    public long openBuy;
    public long openSell;

    /**
     * Takes what was left of the step's order and returns what is left now: positive for a buy,
     * negative for a sell, zero when the order is not live.
     */
    public long apply(Step step, long before) {
        long after = switch (step.kind) {
            case Kind.KIND_NEW_VALUE -> step.buy ? step.quantity : -step.quantity;
            case Kind.KIND_FILL_VALUE -> {
                position += Long.signum(before) * step.quantity;
                yield Long.signum(before) * Math.max(Math.abs(before) - step.quantity, 0);
            }
            case Kind.KIND_CANCEL_VALUE -> 0;
            default -> before;
        };
        openBuy += Math.max(after, 0) - Math.max(before, 0);
        openSell += Math.max(-after, 0) - Math.max(-before, 0);
        return after;
    }

    /** The encoded Evaluation for a step that has been applied. */
    public byte[] evaluate(Step step, long limit) {
        return Evaluation.newBuilder()
                .setSequence(step.sequence)
                .setTimeNs(step.timeNs)
                .setOrderId(step.orderId)
                .setAccount(step.account)
                .setSymbol(step.symbol)
                .setPosition(Long.toString(position))
                .setOpenBuy(Long.toString(openBuy))
                .setOpenSell(Long.toString(openSell))
                .setBreached(position + openBuy > limit || openSell - position > limit)
                .build()
                .toByteArray();
    }
}
