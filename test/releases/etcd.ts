// Reads and writes a test control plane's etcd, past the API server, which would give each object a new identity.
import { join } from 'node:path';
import { promisify } from 'node:util';
import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';

const bytes = (id) => ({ type: 'bytes', id });
const call = (name) => ({ requestType: `${name}Request`, responseType: `${name}Response` });

/** As much of etcd's v3 API as is used here. */
const API = {
  KV: { methods: { Range: call('Range'), Put: call('Put'), DeleteRange: call('DeleteRange') } },
  KeyValue: { fields: { key: bytes(1), value: bytes(5) } },
  RangeRequest: { fields: { key: bytes(1), rangeEnd: bytes(2) } },
  RangeResponse: { fields: { kvs: { rule: 'repeated', type: 'KeyValue', id: 2 } } },
  PutRequest: { fields: { key: bytes(1), value: bytes(2) } },
  PutResponse: { fields: {} },
  DeleteRangeRequest: { fields: { key: bytes(1) } },
  DeleteRangeResponse: { fields: {} },
};

export function etcdOf({ folder }) {
  const definition = fromJSON({ nested: { etcdserverpb: { nested: API } } } as any);
  const { KV } = loadPackageDefinition(definition).etcdserverpb as any;
  const options = { 'grpc.max_receive_message_length': -1, 'grpc.enable_http_proxy': 0 };
  const client = new KV(`unix:${join(folder, 'etcd-client:0')}`, credentials.createInsecure(), options);
  const send = (method, request) => promisify(client[method].bind(client))(request);
  /** All that Kubernetes has stored, by key. */
  async function readBytes(): Promise<Map<string, Buffer>> {
    const { kvs } = await send('Range', {
      key: Buffer.from('/registry/'),
      rangeEnd: Buffer.from('/registry0'),
    });
    return new Map(kvs.map(({ key, value }) => [String(key), value]));
  }
  return {
    readBytes,
    read: async () => new Map([...(await readBytes())].map(([key, value]) => [key, String(value)])),
    delete: (key) => send('DeleteRange', { key: Buffer.from(key) }),
    put: (key, value) => send('Put', { key: Buffer.from(key), value: Buffer.from(value) }),
    close: () => client.close(),
  };
}
