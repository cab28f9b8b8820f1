package peers.flink;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.kafka.common.metrics.KafkaMetric;
import org.apache.kafka.common.metrics.MetricsReporter;

/** Tells from the consumers' own counters when they have begun to fetch, which Flink does not say. */
public final class FetchWatch implements MetricsReporter {
    private static final List<KafkaMetric> COUNTERS = new CopyOnWriteArrayList<>();

    static boolean fetching() {
        return !COUNTERS.isEmpty() && COUNTERS.stream().allMatch(counter -> (double) counter.metricValue() > 0);
    }

    @Override
    public void init(List<KafkaMetric> metrics) {
        metrics.forEach(this::metricChange);
    }

    @Override
    public void metricChange(KafkaMetric metric) {
        if (metric.metricName().name().equals("fetch-total")) {
            COUNTERS.add(metric);
        }
    }

    @Override
    public void metricRemoval(KafkaMetric metric) {
        COUNTERS.remove(metric);
    }

    @Override
    public void configure(Map<String, ?> config) {}

    @Override
    public void close() {}
}
