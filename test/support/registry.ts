import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface StoredSchema {
  schema: string;
  schemaType?: 'AVRO' | 'PROTOBUF' | 'JSON';
  references?: { name: string; subject: string; version: number }[];
}

/** The part of Confluent's registry API that its serializers and varve use. It checks no compatibility. */
export class TestRegistry {
  url = '';
  /** The `Authorization` header that requests must have. */
  authorization: string | undefined;
  /** Statuses to answer the next requests with. */
  readonly failures: number[] = [];
  readonly paths: string[] = [];
  /**
   * The sources of .proto files, by name. Python's serializer registers a compiled descriptor, which the real registry
   * prints as text. This one looks the text up.
   */
  readonly protoFiles = new Map<string, string>();
  readonly #schemas: StoredSchema[] = [];
  readonly #subjects = new Map<string, number[]>();
  readonly #server = createServer(async (request, response) => {
    const [status, body] = await this.#answer(request);
    response.writeHead(status, { 'content-type': 'application/vnd.schemaregistry.v1+json' }).end(JSON.stringify(body));
  });

  static async start() {
    const registry = new TestRegistry();
    await once(registry.#server.listen(0, '127.0.0.1'), 'listening');
    registry.url = `http://127.0.0.1:${(registry.#server.address() as AddressInfo).port}`;
    return registry;
  }

  /** Returns the schema's id. */
  register(subject: string, stored: StoredSchema) {
    const id = this.#idOf(stored) || this.#schemas.push(stored);
    const versions = this.#subjects.get(subject) ?? [];
    this.#subjects.set(subject, versions.includes(id) ? versions : [...versions, id]);
    return id;
  }

  async close() {
    this.#server.closeAllConnections();
    await once(this.#server.close(), 'close');
  }

  #idOf(stored: StoredSchema) {
    return this.#schemas.findIndex((known) => JSON.stringify(known) === JSON.stringify(stored)) + 1;
  }

  async #answer(request: IncomingMessage): Promise<[number, unknown]> {
    const { pathname } = new URL(request.url!, this.url);
    this.paths.push(pathname);
    const failure = this.failures.shift();
    if (failure) return error(failure, failure);
    if (request.headers.authorization !== this.authorization) return error(401, 40101);
    const [root, name, ...rest] = pathname.slice(1).split('/').map(decodeURIComponent);
    if (root === 'schemas' && name === 'ids') {
      const stored = this.#schemas[Number(rest[0]) - 1];
      return stored ? [200, stored] : error(404, 40403);
    }
    if (root !== 'subjects') return error(404, 404);
    if (request.method === 'GET') return this.#version(name, rest[1]);
    const stored = this.#asStored((await json(request)) as StoredSchema);
    const id = rest[0] === 'versions' ? this.register(name, stored) : this.#idOf(stored);
    return this.#version(name, String((this.#subjects.get(name) ?? []).indexOf(id) + 1));
  }

  #version(subject: string, wanted: string): [number, unknown] {
    const ids = this.#subjects.get(subject);
    if (!ids) return error(404, 40401);
    const version = wanted === 'latest' ? ids.length : Number(wanted);
    const id = ids[version - 1];
    return id ? [200, { subject, version, id, ...this.#schemas[id - 1] }] : error(404, 40402);
  }

  #asStored({ schema, schemaType, references }: StoredSchema): StoredSchema {
    if (schemaType !== 'PROTOBUF')
      return { schema, schemaType: schemaType === 'JSON' ? 'JSON' : undefined, references };
    // A descriptor starts with its file's name: a tag, a length and the text.
    const descriptor = Buffer.from(schema, 'base64');
    const fileName = descriptor.subarray(2, 2 + descriptor[1]).toString();
    return { schema: this.protoFiles.get(fileName) ?? schema, schemaType, references };
  }
}

/** A record in Confluent's framing. A Protobuf body starts with its message indexes. */
export function framed(id: number, ...body: (Uint8Array | string | number[])[]) {
  const frame = Buffer.alloc(5);
  frame.writeInt32BE(id, 1);
  return Buffer.concat([frame, ...body.map((part) => Buffer.from(part))]);
}

function error(status: number, code: number): [number, unknown] {
  return [status, { error_code: code, message: `error ${code}` }];
}
