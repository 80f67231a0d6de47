// Confluent's JavaScript serdes, on Kafka: one job as JSON on standard input, its result on output.
// The Kafka client is KafkaJS, since Confluent's needs a binary that is not on npm.
import { json } from "node:stream/consumers";
import confluent from "@confluentinc/schemaregistry";
import kafkajs from "kafkajs";

const SERDES = {
  AVRO: [confluent.AvroSerializer, confluent.AvroDeserializer],
  JSON: [confluent.JsonSerializer, confluent.JsonDeserializer],
};

const job = await json(process.stdin);
const { topic } = job;
const [Serializer, Deserializer] = SERDES[job.schemaType];
const registry = new confluent.SchemaRegistryClient({ baseURLs: [job.registry] });
const kafka = new kafkajs.Kafka({ brokers: [job.bootstrap], logLevel: kafkajs.logLevel.NOTHING });

async function write() {
  for (const { subject, ...schema } of job.documents) {
    await registry.register(subject ?? `${topic}-value`, { schemaType: job.schemaType, ...schema });
  }
  const serializer = new Serializer(registry, confluent.SerdeType.VALUE, { useLatestVersion: true });
  const messages = [];
  for (const value of job.values) {
    messages.push({ value: await serializer.serialize(topic, value) });
  }
  const producer = kafka.producer();
  await producer.connect();
  await producer.send({ topic, messages });
  return null;
}

async function read() {
  const consumer = kafka.consumer({ groupId: `${topic}-node`, maxWaitTimeInMs: 20 });
  await consumer.subscribe({ topic, fromBeginning: true });
  const payloads = await new Promise((resolve, reject) => {
    const received = [];
    const eachMessage = async ({ message }) => {
      if (received.push(message.value) === job.count) resolve(received);
    };
    consumer.run({ eachMessage }).catch(reject);
  });
  const deserializer = new Deserializer(registry, confluent.SerdeType.VALUE, {});
  return Promise.all(payloads.map((payload) => deserializer.deserialize(topic, payload)));
}

const result = await { write, read }[job.verb]();
process.stdout.write(JSON.stringify(result), () => process.exit());
