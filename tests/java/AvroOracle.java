import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.RandomData;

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
      } else {
        answer(() -> rewrite(request));
      }
    }
    System.out.flush();
  }

  static void random(JsonNode request) throws IOException {
    var schema = parse(request.get("schema"));
    var data = new RandomData(schema, request.get("count").asInt(), request.get("seed").asLong());
    for (var values = data.iterator(); values.hasNext(); ) {
      answer(() -> encodings(schema, values.next()));
    }
  }

  static Map<String, String> rewrite(JsonNode request) throws IOException {
    var schema = parse(request.get("reader"));
    // The fast reader would bypass newMap, which keeps entries in order so that bytes compare.
    var model = new GenericData().setFastReaderEnabled(false);
    var reader = new GenericDatumReader<Object>(parse(request.get("writer")), schema, model) {
      @Override
      protected Object newMap(Object old, int size) {
        return new LinkedHashMap<>();
      }
    };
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
