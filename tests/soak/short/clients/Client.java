import java.io.FileReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes in each codec, in transactions, and reads by each group protocol. It does so again once a
 * file exists. The arguments are a file of properties, the topic, and that file.
 */
public class Client {
  static final List<String> CODECS = List.of("gzip", "snappy", "lz4", "zstd");
  static final List<String> PROTOCOLS = List.of("classic", "consumer");

  public static void main(String[] args) throws Exception {
    Properties common = new Properties();
    common.load(new FileReader(args[0]));
    String topic = args[1];
    var producers = CODECS.stream().map(codec -> producer(common, topic, codec)).toList();
    var consumers = PROTOCOLS.stream().map(protocol -> consumer(common, topic, protocol)).toList();
    for (int round = 1; round <= 2; round++) {
      for (var producer : producers) {
        for (String kind : List.of("aborted", "kept")) {
          producer.beginTransaction();
          for (int number = 0; number < 12; number++) {
            String key = round + "-" + producers.indexOf(producer) + "-" + number;
            producer.send(new ProducerRecord<>(topic, number % 3, key, kind.repeat(100)));
          }
          producer.flush();
          if (kind.equals("kept")) producer.commitTransaction();
          else producer.abortTransaction();
        }
      }
      var counts = consumers.stream().map(Client::read).toList();
      System.out.println("round " + round + " read " + counts);
      while (!Files.exists(Path.of(args[2]))) consumers.forEach(it -> it.poll(Duration.ofMillis(50)));
    }
    System.exit(0);
  }

  static Properties with(Properties common, Map<String, String> more) {
    Properties all = new Properties();
    all.putAll(common);
    all.putAll(more);
    return all;
  }

  static KafkaProducer<String, String> producer(Properties common, String topic, String codec) {
    var settings = with(common, Map.of("compression.type", codec, "transactional.id", topic + codec));
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    return producer;
  }

  static KafkaConsumer<String, String> consumer(Properties common, String topic, String protocol) {
    var own = Map.of("group.id", topic + "-" + protocol, "group.protocol", protocol,
        "auto.offset.reset", "earliest", "isolation.level", "read_committed");
    var consumer = new KafkaConsumer<>(with(common, own), new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of(topic));
    return consumer;
  }

  /** How many records come, until all 48 have and no more do. */
  static int read(KafkaConsumer<String, String> consumer) {
    Set<String> keys = new HashSet<>();
    for (int count = 0; ; ) {
      var records = consumer.poll(Duration.ofSeconds(2));
      for (var record : records) {
        if (!record.value().equals("kept".repeat(100))) throw new IllegalStateException(record.toString());
        keys.add(record.key());
        count++;
      }
      if (records.isEmpty() && keys.size() == 48 && count % 48 == 0) {
        consumer.commitSync();
        return count;
      }
    }
  }
}
