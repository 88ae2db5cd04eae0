// A source in a process of its own. It joins its group, then idles for some reads and closes, or runs until killed.
import { createHook } from 'node:async_hooks';
import { kafkaSource } from '../../connectors/kafka/source.ts';
import { kafkajsSource } from '../../connectors/kafkajs/source.ts';
import { RecordingMember, SourceProbe } from '../../testing/source-probe.ts';

const { type, options, idleReads = Infinity } = JSON.parse(process.argv[2]);
const probe = new SourceProbe({ definition: type === 'kafkajs' ? kafkajsSource : kafkaSource }, options);
const enumerator = await probe.openEnumerator();
const splits = await enumerator.discover();
const member = new RecordingMember();
await enumerator.join!(member);
while (member.shares.length === 0) await probe.context.runtime.sleep(20);
console.log('joined');

let timersSet = 0;
createHook({ init: (_id, kind) => void (timersSet += kind === 'Timeout' ? 1 : 0) }).enable();
const reader = await probe.openReader(splits.map((split) => ({ split, from: split.end, until: Infinity })));
for (let reads = 0; reads < idleReads; reads++) await reader.read();
await probe.close();
console.log(JSON.stringify({ timersSet }));
