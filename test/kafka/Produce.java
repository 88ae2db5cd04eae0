import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends a file's lines with Kafka's own producer, once for each codec. Arguments: broker, topic, file, codecs. */
public class Produce {
  public static void main(String[] args) throws Exception {
    for (String codec : args[3].split(",")) {
      Map<String, Object> settings = Map.of(
          "bootstrap.servers", args[0], "compression.type", codec, "batch.size", 500_000, "linger.ms", 1000);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (String line : Files.readAllLines(Path.of(args[2]))) producer.send(new ProducerRecord<>(args[1], line));
      }
    }
  }
}
