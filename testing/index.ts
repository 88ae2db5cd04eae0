// Test suites for your own components. Each takes the `test` function of any test runner.
export { formatContract, type FormatFixture } from './format-contract.ts';
export { processorContract, type ProcessorFixture } from './processor-contract.ts';
export { sinkContract, type SinkContractOptions, type SinkFixture } from './sink-contract.ts';
export { sourceContract, type SourceContractOptions, type SourceFixture } from './source-contract.ts';
