import java.io.File;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.*;
import java.util.*;
import org.apache.avro.*;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.file.*;
import org.apache.avro.generic.*;
import org.apache.avro.util.TimePeriod;

/** Writes the same records to one container file for each codec: JavaAvro FOLDER COUNT CODEC... */
public class JavaAvro {
  public static void main(String[] arguments) throws Exception {
    Schema schema = new Schema.Parser().parse(Files.readString(Path.of(arguments[0], "row.avsc")));
    GenericData data = new GenericData();
    List.of(
            new Conversions.DecimalConversion(), new Conversions.BigDecimalConversion(),
            new Conversions.UUIDConversion(), new Conversions.DurationConversion(),
            new TimeConversions.DateConversion(), new TimeConversions.TimeMicrosConversion(),
            new TimeConversions.TimestampMillisConversion(), new TimeConversions.TimestampNanosConversion(),
            new TimeConversions.LocalTimestampMicrosConversion())
        .forEach(data::addLogicalTypeConversion);
    for (String codec : Arrays.copyOfRange(arguments, 2, arguments.length)) {
      try (var writer = new DataFileWriter<GenericRecord>(new GenericDatumWriter<>(schema, data))) {
        writer.setCodec(CodecFactory.fromString(codec)).setSyncInterval(2048);
        writer.create(schema, new File(arguments[0], codec + ".avro"));
        for (int id = 0; id < Integer.parseInt(arguments[1]); id++) writer.append(row(schema, id));
      }
    }
  }

  static GenericRecord row(Schema schema, int id) {
    GenericRecord row = new GenericData.Record(schema);
    row.put("id", id);
    row.put("least", Long.MIN_VALUE);
    row.put("at", Instant.parse("2026-05-04T10:00:00.123Z"));
    row.put("fine", Instant.parse("2026-05-04T10:00:00.123456789Z"));
    row.put("local", LocalDateTime.parse("1969-12-31T23:59:59.999999"));
    row.put("day", LocalDate.parse("2026-05-04"));
    row.put("clock", LocalTime.parse("23:59:59.999999"));
    row.put("price", new BigDecimal("-99999999999999999999999999999999999.007"));
    row.put("any", new BigDecimal("3E+4"));
    row.put("uuid", UUID.fromString("f79c3e09-677c-4bbd-a479-3f349cb785e7"));
    row.put("period", TimePeriod.of(1, 2, 3));
    row.put("choice", id % 2 == 0 ? "Zo\u00eb" : (Object) 1.5);
    row.put("maybe", null);
    row.put("counts", Map.of("a", List.of(1, 2)));
    return row;
  }
}
