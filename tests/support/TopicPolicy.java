import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** The limits that vendors document for new topics. The start of a topic's name says whose apply. */
public class TopicPolicy implements CreateTopicPolicy {
    private static final Set<String> SERVERLESS = Set.of(
        "cleanup.policy", "compression.type", "max.message.bytes", "message.timestamp.difference.max.ms",
        "message.timestamp.type", "retention.bytes", "retention.ms");

    public void validate(RequestMetadata request) {
        request.configs().forEach((key, value) -> {
            if (refuses(request.topic().split("-")[0], key, value)) {
                throw new PolicyViolationException("The request is against this cluster's policy.");
            }
        });
    }

    private static boolean refuses(String vendor, String key, String value) {
        boolean large = key.equals("max.message.bytes") && Long.parseLong(value) > 8 << 20;
        return switch (vendor) {
            case "confluent" -> large || key.equals("segment.bytes") && Long.parseLong(value) < 50 << 20;
            case "serverless" -> large || !SERVERLESS.contains(key);
            case "redpanda" -> key.equals("delete.retention.ms");
            case "uncompacted" -> value.equals("compact");
            default -> false;
        };
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
