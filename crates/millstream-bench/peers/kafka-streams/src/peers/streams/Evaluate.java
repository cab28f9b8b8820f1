package peers.streams;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import peers.Exposure;
import peers.Step;

/** Keeps the pairs' state, and answers each event. One entry per order keeps changelog records small. */
final class Evaluate implements Processor<byte[], byte[], byte[], byte[]> {
    static final String EXPOSURES = "exposures";
    static final String ORDERS = "orders";

    private final long limit;
    private final Step step = new Step();
    private final Exposure exposure = new Exposure();
    private ProcessorContext<byte[], byte[]> context;
    private KeyValueStore<String, byte[]> exposures;
    private KeyValueStore<String, Long> orders;

    Evaluate(long limit) {
        this.limit = limit;
    }

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
        this.context = context;
        exposures = context.getStateStore(EXPOSURES);
        orders = context.getStateStore(ORDERS);
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
        step.read(record.value());
        String pair = step.account + '\0' + step.symbol;
        String order = pair + '\0' + step.orderId;
        load(exposures.get(pair));
        Long before = step.opens() ? null : orders.get(order);
        long after = exposure.apply(step, before == null ? 0 : before);

        // The answer goes to the producer ahead of the changelog records; a commit covers all three.
        context.forward(new Record<>(step.account.getBytes(UTF_8), exposure.evaluate(step, limit), record.timestamp()));
        exposures.put(pair, save());
        orders.put(order, after == 0 ? null : after);
    }

    private void load(byte[] saved) {
        ByteBuffer fields = saved == null ? ByteBuffer.allocate(24) : ByteBuffer.wrap(saved);
        exposure.position = fields.getLong();
        exposure.openBuy = fields.getLong();
        exposure.openSell = fields.getLong();
    }

    private byte[] save() {
        return ByteBuffer.allocate(24)
                .putLong(exposure.position).putLong(exposure.openBuy).putLong(exposure.openSell).array();
    }
}
