import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.avro.Conversions.BigDecimalConversion;
import org.apache.avro.Conversions.DecimalConversion;
import org.apache.avro.LogicalTypes.Decimal;
import org.apache.avro.Schema;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.idl.IdlReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Answers the JSON requests of tests/services/avro_java.py, with one line for each datum. */
public class AvroOracle {
  static final ObjectMapper JSON = new ObjectMapper();
  static final HexFormat HEX = HexFormat.of();

  public static void main(String[] args) throws IOException {
    var requests = JSON.readerFor(JsonNode.class).<JsonNode>readValues(System.in);
    while (requests.hasNext()) {
      var request = requests.next();
      if (request.has("seed")) {
        random(request);
      } else if (request.has("container")) {
        container(request);
      } else if (request.has("idl")) {
        answer(() -> Map.of("json", compile(Path.of(request.get("idl").asText()))));
      } else if (request.has("print")) {
        answer(() -> Map.of("json", parse(request.get("print")).toString()));
      } else {
        answer(() -> rewrite(request));
      }
    }
    System.out.flush();
  }

  static void random(JsonNode request) throws IOException {
    var schema = parse(request.get("schema"));
    var values = new RandomValues(request.get("seed").asLong());
    for (int i = 0; i < request.get("count").asInt(); i++) {
      answer(() -> encodings(schema, values.of(schema, 0)));
    }
  }

  static void container(JsonNode request) throws IOException {
    var file = new File(request.get("container").asText());
    try (var records = new DataFileReader<>(file, inOrder(null, null))) {
      for (var datum : records) {
        answer(() -> encodings(records.getSchema(), datum));
      }
    }
  }

  /** Each type's schema by its full name, and the main schema by "". */
  static String compile(Path path) throws IOException {
    var file = new IdlReader().parse(path);
    var schemas = new LinkedHashMap<String, String>();
    file.getNamedSchemas().forEach((name, schema) -> schemas.put(name, schema.toString()));
    if (file.getMainSchema() != null) {
      schemas.put("", file.getMainSchema().toString());
    }
    return JSON.writeValueAsString(schemas);
  }

  static GenericDatumReader<Object> inOrder(Schema writer, Schema reader) {
    // The fast reader would bypass newMap, which keeps entries in order so that bytes compare.
    return new GenericDatumReader<>(writer, reader, new GenericData().setFastReaderEnabled(false)) {
      @Override
      protected Object newMap(Object old, int size) {
        return new LinkedHashMap<>();
      }
    };
  }

  static Map<String, String> rewrite(JsonNode request) throws IOException {
    var schema = parse(request.get("reader"));
    var reader = inOrder(parse(request.get("writer")), schema);
    var body = DecoderFactory.get().binaryDecoder(HEX.parseHex(request.get("body").asText()), null);
    var datum = reader.read(null, body);
    if (!body.isEnd()) {
      throw new IOException("bytes remain after the datum");
    }
    return encodings(schema, datum);
  }

  static Map<String, String> encodings(Schema schema, Object datum) throws IOException {
    var body = new ByteArrayOutputStream();
    var json = new ByteArrayOutputStream();
    write(schema, datum, EncoderFactory.get().binaryEncoder(body, null));
    write(schema, datum, EncoderFactory.get().jsonEncoder(schema, json));
    return Map.of("body", HEX.formatHex(body.toByteArray()), "json", json.toString(UTF_8));
  }

  static void write(Schema schema, Object datum, Encoder encoder) throws IOException {
    new GenericDatumWriter<>(schema).write(datum, encoder);
    encoder.flush();
  }

  static Schema parse(JsonNode text) {
    return new Schema.Parser().parse(text.asText());
  }

  static void answer(Callable<Map<String, String>> work) throws IOException {
    Map<String, String> result;
    try {
      result = work.call();
    } catch (Exception | StackOverflowError error) {
      result = Map.of("error", error.toString());
    }
    System.out.write(JSON.writeValueAsBytes(result));
    System.out.write('\n');
  }
}

/** Unlike Avro's RandomData, keeps to each logical type's range and goes beyond ASCII. */
class RandomValues extends Random {
  static final int MAX_DEPTH = 6;
  static final long FIRST = Instant.parse("0001-01-01T00:00:00Z").getEpochSecond();
  static final long LAST = Instant.parse("9999-12-31T23:59:59Z").getEpochSecond();

  RandomValues(long seed) {
    super(seed);
  }

  Object of(Schema schema, int depth) {
    var logical = schema.getLogicalType();
    if (logical instanceof Decimal type) {
      return decimal(schema, type);
    }
    return switch (logical == null ? "" : logical.getName()) {
      case "date" -> (int) nextLong(FIRST / 86_400, LAST / 86_400);
      case "time-millis" -> nextInt(86_400_000);
      case "time-micros" -> nextLong(86_400_000_000L);
      case "timestamp-millis", "local-timestamp-millis" -> nextLong(FIRST * 1000, LAST * 1000);
      case "timestamp-micros", "local-timestamp-micros" ->
          nextLong(FIRST * 1_000_000, LAST * 1_000_000);
      case "big-decimal" ->
          new BigDecimalConversion()
              .toBytes(BigDecimal.valueOf(nextLong(), nextInt(-9, 30)), schema, logical);
      default -> plain(schema, depth);
    };
  }

  Object plain(Schema schema, int depth) {
    int size = depth < MAX_DEPTH ? nextInt(4) : 0;
    return switch (schema.getType()) {
      case NULL -> null;
      case BOOLEAN -> nextBoolean();
      case INT -> nextInt() >> nextInt(32);
      case LONG -> nextLong() >> nextInt(64);
      case FLOAT -> (float) Math.scalb(nextGaussian(), nextInt(-100, 100));
      case DOUBLE -> Math.scalb(nextGaussian(), nextInt(-1000, 1000));
      case BYTES -> ByteBuffer.wrap(bytes(nextInt(20)));
      case STRING -> schema.getLogicalType() == null ? text() : uuid();
      case FIXED -> new GenericData.Fixed(schema, bytes(schema.getFixedSize()));
      case ENUM -> new GenericData.EnumSymbol(schema, pick(schema.getEnumSymbols()));
      case UNION -> of(branch(schema, depth), depth);
      case ARRAY ->
          Stream.generate(() -> of(schema.getElementType(), depth + 1)).limit(size).toList();
      case MAP -> {
        var map = new LinkedHashMap<String, Object>();
        while (map.size() < size) {
          map.put(text(), of(schema.getValueType(), depth + 1));
        }
        yield map;
      }
      case RECORD -> {
        var record = new GenericData.Record(schema);
        schema.getFields().forEach(field -> record.put(field.pos(), of(field.schema(), depth + 1)));
        yield record;
      }
    };
  }

  /** Past the depth limit, avoids records so that recursion ends. */
  Schema branch(Schema union, int depth) {
    var ends = union.getTypes().stream().filter(type -> type.getType() != Schema.Type.RECORD).toList();
    return pick(depth < MAX_DEPTH || ends.isEmpty() ? union.getTypes() : ends);
  }

  Object decimal(Schema schema, Decimal type) {
    var bound = BigInteger.TEN.pow(nextInt(type.getPrecision()) + 1);
    var digits = new BigInteger(bound.bitLength(), this).mod(bound);
    var value = new BigDecimal(nextBoolean() ? digits : digits.negate(), type.getScale());
    return schema.getType() == Schema.Type.FIXED
        ? new DecimalConversion().toFixed(value, schema, type)
        : new DecimalConversion().toBytes(value, schema, type);
  }

  String text() {
    var letters = List.of("a", "Z", "0", " ", "\0", "\u00e9", "\u6f22", "\ud83d\ude00");
    return String.join("", Stream.generate(() -> pick(letters)).limit(nextInt(12)).toList());
  }

  String uuid() {
    return new UUID(nextLong(), nextLong()).toString();
  }

  byte[] bytes(int size) {
    var bytes = new byte[size];
    nextBytes(bytes);
    return bytes;
  }

  <T> T pick(List<T> choices) {
    return choices.get(nextInt(choices.size()));
  }
}
