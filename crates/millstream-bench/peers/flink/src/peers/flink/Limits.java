package peers.flink;

import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.core.execution.CheckpointingMode;
import peers.Args;
import peers.LimitsOptions;
import peers.Step;

/** The limits job, from Kafka to Kafka. */
final class Limits {
    static void run(Args args) throws Exception {
        String mode = args.word("default", "tuned", "exactly-once");
        boolean tuned = !mode.equals("default");
        boolean exactlyOnce = mode.equals("exactly-once");
        LimitsOptions options = LimitsOptions.from(args);
        long checkpointMs = args.number("--commit-ms", 10, exactlyOnce ? 100 : 1000);
        long bufferMs = args.number("--buffer-ms", 0, tuned ? 0 : 100);
        args.end();

        Cluster cluster = new Cluster(options.parallelism());
        var env = cluster.environment().setBufferTimeout(bufferMs);
        env.enableCheckpointing(checkpointMs,
                mode.equals("tuned") ? CheckpointingMode.AT_LEAST_ONCE : CheckpointingMode.EXACTLY_ONCE);
        env.fromSource(source(options, tuned, exactlyOnce), WatermarkStrategy.noWatermarks(), "orders")
                .keyBy(step -> Tuple2.of(step.account, step.symbol), Types.TUPLE(Types.STRING, Types.STRING))
                .map(new Evaluate(options.limit()))
                .sinkTo(sink(options, tuned, exactlyOnce));

        JobID job = cluster.submit(env);
        while (!cluster.ended(job)) {
            if (FetchWatch.fetching() && cluster.allTasksRunning(job)) {
                System.out.println("ready");
                break;
            }
            Thread.sleep(50);
        }
        cluster.await(job);
    }

    private static KafkaSource<Step> source(LimitsOptions options, boolean tuned, boolean exactlyOnce) {
        var source = KafkaSource.<Step>builder()
                .setBootstrapServers(options.brokers())
                .setTopics(options.in())
                .setGroupId(options.id())
                .setStartingOffsets(OffsetsInitializer.earliest())
                .setValueOnlyDeserializer(new Decode())
                .setProperty("metric.reporters", FetchWatch.class.getName());
        if (tuned) {
            // The checkpoint holds the offsets; committing them as well only interrupts the fetcher.
            source.setProperty("commit.offsets.on.checkpoint", "false")
                    .setProperty("register.consumer.metrics", "false")
                    .setProperty("enable.metrics.push", "false");
        }
        if (exactlyOnce) {
            source.setProperty("isolation.level", "read_committed");
        }
        return source.build();
    }

    private static KafkaSink<Tuple2<byte[], byte[]>> sink(LimitsOptions options, boolean tuned, boolean exactlyOnce) {
        var sink = KafkaSink.<Tuple2<byte[], byte[]>>builder()
                .setBootstrapServers(options.brokers())
                .setRecordSerializer(new Encode(options.out()))
                .setDeliveryGuarantee(exactlyOnce ? DeliveryGuarantee.EXACTLY_ONCE : DeliveryGuarantee.AT_LEAST_ONCE);
        if (tuned) {
            sink.setProperty("linger.ms", "0")
                    .setProperty("batch.size", "131072")
                    .setProperty("register.producer.metrics", "false")
                    .setProperty("enable.metrics.push", "false");
        }
        if (exactlyOnce) {
            // Pooling reuses a few transactional ids, where the default makes one per checkpoint.
            sink.setTransactionalIdPrefix(options.id())
                    .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
                    .setProperty("transaction.timeout.ms", "60000")
                    .setProperty("retry.backoff.ms", "1");
        }
        return sink.build();
    }

    private static final class Decode extends AbstractDeserializationSchema<Step> {
        private transient Step step;

        @Override
        public void open(InitializationContext context) {
            step = new Step();
        }

        @Override
        public Step deserialize(byte[] bytes) {
            return step.read(bytes);
        }
    }
}
