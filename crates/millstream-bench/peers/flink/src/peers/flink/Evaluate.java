package peers.flink;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import peers.Exposure;
import peers.Step;

/** Keeps one pair's state, and turns each step into a Kafka key and value. */
final class Evaluate extends RichMapFunction<Step, Tuple2<byte[], byte[]>> {
    private final long limit;
    private final Tuple2<byte[], byte[]> output = new Tuple2<>();
    private transient ValueState<Exposure> exposures;
    private transient MapState<String, Long> orders;

    Evaluate(long limit) {
        this.limit = limit;
    }

    @Override
    public void open(OpenContext context) {
        exposures = getRuntimeContext().getState(new ValueStateDescriptor<>("exposure", Types.POJO(Exposure.class)));
        orders = getRuntimeContext().getMapState(new MapStateDescriptor<>("orders", Types.STRING, Types.LONG));
    }

    @Override
    public Tuple2<byte[], byte[]> map(Step step) throws Exception {
        Exposure exposure = exposures.value();
        if (exposure == null) {
            exposure = new Exposure();
        }
        Long before = step.opens() ? null : orders.get(step.orderId);
        long after = exposure.apply(step, before == null ? 0 : before);
        exposures.update(exposure);
        if (after != 0) {
            orders.put(step.orderId, after);
        } else if (before != null) {
            orders.remove(step.orderId);
        }
        output.setFields(step.account.getBytes(UTF_8), exposure.evaluate(step, limit));
        return output;
    }
}
