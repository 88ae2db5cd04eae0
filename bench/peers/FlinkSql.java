import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs the SQL statements of a file, one a line, on a cluster inside this process. */
public class FlinkSql {
  public static void main(String[] args) throws Exception {
    var settings = Map.of(
        "execution.checkpointing.interval", "5s",
        "parallelism.default", "2",
        "pipeline.object-reuse", "true",
        "rest.bind-address", "127.0.0.1",
        "restart-strategy.type", "none",
        "table.local-time-zone", "UTC");
    var environment = TableEnvironment.create(Configuration.fromMap(settings));
    for (var statement : Files.readAllLines(Path.of(args[0]))) environment.executeSql(statement).await();
  }
}
