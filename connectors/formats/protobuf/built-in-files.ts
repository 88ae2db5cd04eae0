import protobuf from 'protobufjs';

// Registries and serializers take these files for granted, so schemas import them without a reference.

const GOOGLE_TYPES: Record<string, string> = {
  date: 'message Date { int32 year = 1; int32 month = 2; int32 day = 3; }',
  timeofday: 'message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }',
  decimal: 'message Decimal { string value = 1; }',
  money: 'message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }',
  latlng: 'message LatLng { double latitude = 1; double longitude = 2; }',
  fraction: 'message Fraction { int64 numerator = 1; int64 denominator = 2; }',
  quaternion: 'message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }',
  localized_text: 'message LocalizedText { string text = 1; string language_code = 2; }',
  expr: 'message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }',
  interval: `import "google/protobuf/timestamp.proto";
    message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`,
  color: `import "google/protobuf/wrappers.proto";
    message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }`,
  datetime: `import "google/protobuf/duration.proto";
    message DateTime {
      int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5; int32 seconds = 6;
      int32 nanos = 7; oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }
    }
    message TimeZone { string id = 1; string version = 2; }`,
  phone_number: `message PhoneNumber {
      message ShortCode { string region_code = 1; string number = 2; }
      oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3;
    }`,
  postal_address: `message PostalAddress {
      int32 revision = 1; string region_code = 2; string language_code = 3; string postal_code = 4;
      string sorting_code = 5; string administrative_area = 6; string locality = 7; string sublocality = 8;
      repeated string address_lines = 9; repeated string recipients = 10; string organization = 11;
    }`,
  dayofweek: enumText('DayOfWeek', 'DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY'),
  month: enumText(
    'Month',
    'MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER',
  ),
  calendar_period: enumText('CalendarPeriod', 'CALENDAR_PERIOD_UNSPECIFIED DAY WEEK FORTNIGHT MONTH QUARTER HALF YEAR'),
};

const TEXTS = new Map([
  ...Object.entries(GOOGLE_TYPES).map(
    ([name, body]) => [`google/type/${name}.proto`, fileText('google.type', body)] as const,
  ),
  [
    'confluent/type/decimal.proto',
    fileText('confluent.type', 'message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }'),
  ],
]);

/** The text of such a file, or the library's own definitions for those under google/protobuf. */
export function builtInFile(name: string): string | protobuf.INamespace | undefined {
  return TEXTS.get(name) ?? protobuf.common.get(name) ?? undefined;
}

function fileText(packageName: string, body: string): string {
  return `syntax = "proto3"; package ${packageName}; ${body}`;
}

function enumText(name: string, symbols: string): string {
  const values = symbols.split(' ').map((symbol, number) => `${symbol} = ${number};`);
  return `enum ${name} { ${values.join(' ')} }`;
}
