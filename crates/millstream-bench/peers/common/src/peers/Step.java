package peers;

import com.google.protobuf.InvalidProtocolBufferException;
import peers.wire.Kind;
import peers.wire.OrderEvent;
import peers.wire.Side;

/** What the job needs of an OrderEvent. Public fields let Flink treat it as a POJO. */
public final class Step {
    public int kind;
    public boolean buy;
    public String orderId;
    public String account;
    public String symbol;
    public long quantity;
    public long timeNs;
    public long sequence;

    /** Overwrites this step with an encoded OrderEvent. */
    public Step read(byte[] bytes) {
        OrderEvent event;
        try {
            event = OrderEvent.parseFrom(bytes);
        } catch (InvalidProtocolBufferException e) {
            throw new IllegalArgumentException("not an OrderEvent", e);
        }
        kind = event.getKindValue();
        buy = event.getSideValue() == Side.SIDE_BUY_VALUE;
        orderId = event.getOrderId();
        account = event.getAccount();
        symbol = event.getSymbol();
        quantity = event.getQuantity().isEmpty() ? 0 : Long.parseLong(event.getQuantity());
        timeNs = event.getTimeNs();
        sequence = event.getSequence();
        return this;
    }

    /** Whether this step starts its order, so that there is nothing to look up. */
    public boolean opens() {
        return kind == Kind.KIND_NEW_VALUE;
    }
}
