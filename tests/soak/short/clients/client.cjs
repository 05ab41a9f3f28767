// As Client.java does, with kafkajs. The first argument is its settings, as JSON.

const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const zlib = require("node:zlib");
const { CompressionCodecs, CompressionTypes: Types, Kafka, logLevel } = require("kafkajs");
const lz4 = require("lz4js");

const codec = (compress, decompress) => () => ({
  compress: async ({ buffer }) => Buffer.from(compress(buffer)),
  decompress: async (buffer) => Buffer.from(decompress(buffer)),
});
CompressionCodecs[Types.Snappy] = require("kafkajs-snappy");
// Kafka takes only frames that are marked as having independent blocks, and these have one block.
CompressionCodecs[Types.LZ4] = codec(
  (bytes) => Buffer.from(lz4.compress(bytes)).fill("607073", 4, 7, "hex"),
  lz4.decompress,
);
CompressionCodecs[Types.ZSTD] = codec(zlib.zstdCompressSync, zlib.zstdDecompressSync);

async function main([settings, topic, goOn]) {
  const retry = { retries: 60, maxRetryTime: 1000 };
  const kafka = new Kafka({ ...JSON.parse(settings), retry, connectionTimeout: 10000, logLevel: logLevel.WARN });
  const [producer, consumer] = [kafka.producer(), kafka.consumer({ groupId: topic, maxWaitTimeInMs: 300, retry })];
  const [value, keys] = ["kept".repeat(100), new Set()];
  await Promise.all([producer.connect(), consumer.connect()]);
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ message }) => String(message.value) === value && keys.add(String(message.key)),
  });
  for (const round of [1, 2]) {
    for (const compression of [Types.GZIP, Types.Snappy, Types.LZ4, Types.ZSTD]) {
      // One partition at a time: when a retry finds a partition at a broker that has already
      // answered for another, kafkajs never sends it.
      for (const partition of [0, 1, 2]) {
        const message = (number) => ({ key: `${round}-${compression}-${partition}-${number}`, value, partition });
        await producer.send({ topic, compression, messages: [0, 1, 2, 3].map(message) });
      }
    }
    while (keys.size < 48 * round) await sleep(50);
    console.log(`round ${round} read [${keys.size / round}]`);
    while (!existsSync(goOn)) await sleep(50);
  }
  process.exit(0);
}

main(process.argv.slice(2));
