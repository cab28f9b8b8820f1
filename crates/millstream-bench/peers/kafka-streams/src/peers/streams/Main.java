package peers.streams;

import java.time.Duration;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import peers.Args;
import peers.LimitsOptions;
import peers.Scratch;

/** The limits job on Kafka Streams. The input is partitioned by account, so nothing is repartitioned. */
public final class Main {
    public static void main(String[] line) throws Exception {
        Args args = new Args(line);
        args.word("limits");
        boolean exactlyOnce = args.word("tuned", "exactly-once").equals("exactly-once");
        LimitsOptions options = LimitsOptions.from(args);
        long commitMs = args.number("--commit-ms", 0, exactlyOnce ? 100 : 1000);
        boolean cached = args.flag("--store-cache");
        args.end();

        Scratch scratch = new Scratch();
        Properties settings = settings(options, exactlyOnce, commitMs);
        settings.put("state.dir", scratch.dir.toString());
        KafkaStreams streams = new KafkaStreams(topology(options, cached), settings);
        streams.setUncaughtExceptionHandler(e -> StreamThreadExceptionResponse.SHUTDOWN_CLIENT);
        scratch.removeAtExit(() -> streams.close(Duration.ofSeconds(10)));
        streams.start();

        boolean announced = false;
        while (streams.state() != KafkaStreams.State.ERROR) {
            if (!announced && streams.state() == KafkaStreams.State.RUNNING) {
                System.out.println("ready");
                announced = true;
            }
            Thread.sleep(200);
        }
        System.exit(1);
    }

    private static Topology topology(LimitsOptions options, boolean cached) {
        Serde<byte[]> bytes = Serdes.ByteArray();
        return new Topology()
                .addSource("in", bytes.deserializer(), bytes.deserializer(), options.in())
                .addProcessor("evaluate", () -> new Evaluate(options.limit()), "in")
                .addStateStore(store(Evaluate.EXPOSURES, bytes, cached), "evaluate")
                .addStateStore(store(Evaluate.ORDERS, Serdes.Long(), cached), "evaluate")
                .addSink("out", options.out(), bytes.serializer(), bytes.serializer(), "evaluate");
    }

    /** A cache holds changelog records back until the commit. It never holds an answer back. */
    private static StoreBuilder<?> store(String name, Serde<?> values, boolean cached) {
        var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.String(), values);
        return cached ? store.withCachingEnabled() : store;
    }

    private static Properties settings(LimitsOptions options, boolean exactlyOnce, long commitMs) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", options.brokers());
        settings.put("application.id", options.id());
        settings.put("num.stream.threads", options.parallelism());
        settings.put("commit.interval.ms", commitMs);
        settings.put("enable.metrics.push", false);
        settings.put("consumer.auto.offset.reset", "earliest");
        // A killed process keeps its partitions this long.
        settings.put("consumer.session.timeout.ms", 3000);
        settings.put("consumer.heartbeat.interval.ms", 500);
        settings.put("producer.linger.ms", 0);
        settings.put("producer.batch.size", 131072);
        // With one input topic there is no other side to wait for.
        settings.put("max.task.idle.ms", -1);
        if (exactlyOnce) {
            settings.put("processing.guarantee", "exactly_once_v2");
            // A commit can only start between polls, and the next one waits out the last one's markers.
            settings.put("poll.ms", 1);
            settings.put("producer.retry.backoff.ms", 1);
            settings.put("producer.transaction.timeout.ms", 60_000);
        }
        return settings;
    }
}
