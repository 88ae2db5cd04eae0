import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { Option, type Command } from 'commander';
import { builtInComponents } from '../components.ts';
import { parsePipeline } from '../core/config/load.ts';
import { ConfigError } from '../core/config/problems.ts';
import { messageOf, VarveError } from '../core/errors.ts';
import { sampleRows } from '../core/pipeline/sample.ts';
import { formatCount } from '../core/units.ts';
import { draftText, outlineOf, type InitFlags } from './init/draft.ts';
import { propose } from './init/propose.ts';
import { shellWord } from './output/text.ts';
import { action, type Session } from './session.ts';

export function define(command: Command): void {
  const formats = builtInComponents.filter(({ kind }) => kind === 'format').map(({ type }) => type);
  const forKafka = (flags: string, description: string): Option => new Option(flags, description).conflicts('files');
  command
    .argument('[FILE]', 'the pipeline file to write', 'pipeline.yaml')
    .addOption(forKafka('--topic <name>', 'the Kafka topic to sample'))
    .addOption(forKafka('--brokers <list>', 'as host:port, with commas; by default localhost:9092'))
    .addOption(forKafka('--ssl', 'connect with TLS'))
    .addOption(forKafka('--ssl-ca <file>', 'the same, trusting this authority'))
    .addOption(forKafka('--ssl-cert <file>', "the same, with this client's certificate"))
    .addOption(forKafka('--ssl-key <file>', "the certificate's private key"))
    .addOption(
      forKafka(
        '--sasl <mechanism>',
        'sign in with the variables KAFKA_USERNAME and KAFKA_PASSWORD, or for oauthbearer KAFKA_TOKEN',
      ),
    )
    .option('--files <path...>', 'files, folders or patterns to sample, in place of a topic')
    .addOption(
      new Option('--format <type>', "by default what the files' names say, avro with --registry, or else json").choices(
        formats,
      ),
    )
    .option('--registry <url>', 'the schema registry')
    .option('--registry-login', 'sign in there with the variables REGISTRY_USERNAME and REGISTRY_PASSWORD')
    .option('--schema-file <path>', 'an Avro or Protobuf schema')
    .option('--table <location>', 'a folder or URL; by default lake/NAME beside the pipeline file')
    .option('--name <name>', "the pipeline's name; by default the topic's or the file's")
    .action(action(init));
}

async function init(session: Session, file: string, flags: InitFlags): Promise<void> {
  if (existsSync(file)) throw alreadyThere(file);
  const outline = outlineOf(file, flags);
  const bare = draftText(outline, undefined);
  const pipeline = await parsePipeline(file, bare, { components: builtInComponents }).catch((error: unknown) => {
    // The lines would be those of a file that the user has not seen.
    if (!(error instanceof ConfigError)) throw error;
    throw withFlagsHint(new VarveError('config', error.problems[0].cause, { fix: error.problems[0].fix }));
  });
  const sample = await sampleRows(pipeline, session).catch((error: unknown) => {
    throw withFlagsHint(error);
  });
  const [bad] = sample.bad;
  if (bad && sample.rows.length === 0) {
    const fix = bad.fix ?? 'name the right --format, with --registry or --schema-file if it needs one';
    throw new VarveError('badRecord', `no sampled record can be read, such as ${bad.problem}`, { fix });
  }
  const proposal = propose(sample, pipeline.format);
  await writeFile(file, draftText(outline, proposal), { flag: 'wx' }).catch((cause: NodeJS.ErrnoException) => {
    if (cause.code === 'EEXIST') throw alreadyThere(file);
    throw new VarveError('denied', `cannot write ${file}: ${messageOf(cause)}`, { fix: 'check its folder', cause });
  });
  const { partitionBy, sortBy } = proposal;
  const counts = { rowCount: sample.rows.length, badCount: sample.bad.length, columnCount: proposal.columnCount };
  session.output.result({ file, ...counts, partitionBy, sortBy }, [
    `Wrote ${file}, with ${formatCount(counts.columnCount, 'column')} from a sample of ${formatCount(counts.rowCount, 'record')}.`,
    ...(bad ? [`${formatCount(counts.badCount, 'record')} could not be read, such as ${bad.problem}`] : []),
    `Read it through, then: varve check ${shellWord(file)}`,
  ]);
}

/** Fixes name the options of a pipeline file, and there is none yet. */
function withFlagsHint(error: unknown): unknown {
  if (!(error instanceof VarveError) || error.fix === undefined) return error;
  const fix = `${error.fix} (\`varve init --help\` has the flags for the source and the format)`;
  return new VarveError(error.kind, error.message, { fix, cause: error });
}

function alreadyThere(file: string): VarveError {
  const fix = 'name a new file to write: varve init FILE. The data to sample goes after --files';
  return new VarveError('config', `${file} already exists, and init never overwrites`, { fix });
}
