// Runs one rewrite in this process as a lane would, and prints its output with how far the resident memory grew.
import { readFileSync } from 'node:fs';
import { deserialize } from 'node:v8';
import { rewriteFiles } from '../../../connectors/compaction/execute/rewrite.ts';
import { nodeRuntime } from '../../../core/node-runtime.ts';
import { garbageLimiter, takeOverCollection } from '../../../core/pipeline/garbage.ts';

const { input, memoryBytes, heapBytes } = deserialize(readFileSync(process.argv[2]));
takeOverCollection(Infinity);
const limitGarbage = garbageLimiter(memoryBytes + heapBytes);
const runtime = nodeRuntime();
const { breathe } = runtime;
runtime.breathe = () => (limitGarbage(), breathe());
const before = process.memoryUsage.rss();
// The system's own peak would include that of the parent process.
let peak = before;
setInterval(() => (peak = Math.max(peak, process.memoryUsage.rss())), 5).unref();
const context = { runtime, memoryBytes, signal: new AbortController().signal, progress() {} };
const { files, bytesSpilled } = await rewriteFiles(input, context);
const grownBytes = peak - before;
console.log(JSON.stringify({ locations: files.map((file) => file.location), bytesSpilled, grownBytes }));
