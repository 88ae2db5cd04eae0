import { decimal, MAX_DECIMAL_DIGITS, VARIABLE_DECIMAL } from '../schemas/decimals.ts';
import { countedTime, DATE, JSON_TEXT, spelled } from '../schemas/meanings.ts';
import type { Meaning } from '../schemas/shape.ts';

const CONNECT = 'org.apache.kafka.connect.data';

/** By name and the type under it. Debezium's timestamps are wall-clock times, unless their name says otherwise. */
const MEANINGS = new Map<string, Meaning>([
  [`${CONNECT}.Date int`, DATE],
  [`${CONNECT}.Time int`, countedTime('time', 'ms')],
  [`${CONNECT}.Timestamp long`, countedTime('timestamp', 'ms')],
  ['io.debezium.time.Date int', DATE],
  ['io.debezium.time.Time int', countedTime('time', 'ms')],
  ['io.debezium.time.MicroTime long', countedTime('time', 'us')],
  ['io.debezium.time.NanoTime long', countedTime('time', 'ns')],
  ['io.debezium.time.Timestamp long', countedTime('timestamp_ntz', 'ms')],
  ['io.debezium.time.MicroTimestamp long', countedTime('timestamp_ntz', 'us')],
  ['io.debezium.time.NanoTimestamp long', countedTime('timestamp_ntz', 'ns')],
  ['io.debezium.time.ZonedTimestamp string', spelled({ kind: 'timestamp' })],
  ['io.debezium.data.Uuid string', spelled({ kind: 'uuid' })],
  ['io.debezium.data.Json string', JSON_TEXT],
  ['io.debezium.data.VariableScaleDecimal struct', VARIABLE_DECIMAL],
]);

/** What a named type of Kafka Connect or Debezium means. `stored` is the kind of the type under it. */
export function connectMeaning(
  name: unknown,
  parameters: Record<string, unknown>,
  stored: string,
): Meaning | undefined {
  if (name !== `${CONNECT}.Decimal` || stored !== 'binary') return MEANINGS.get(`${name} ${stored}`);
  const scale = Number(parameters.scale);
  const precision = Number(parameters['connect.decimal.precision']);
  if (!Number.isInteger(scale)) return undefined;
  return decimal(
    Number.isInteger(precision) && precision >= Math.max(scale, 1) ? precision : MAX_DECIMAL_DIGITS,
    scale,
  );
}
