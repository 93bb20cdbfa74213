// Steward uses the Kubernetes client only to read kubeconfigs. That part imports the generated clients and a
// fetch library for two methods that are never called, which would cost every process 900 KiB of code.
const UNUSED = {
  './gen/index.js': 'export const createConfiguration = undefined, ServerConfiguration = undefined;',
  'node-fetch': 'export const Headers = undefined;',
};

export const slimClient = {
  name: 'slim-client',
  setup(build) {
    build.onResolve({ filter: /^(\.\/gen\/index\.js|node-fetch)$/ }, ({ path, importer }) =>
      /client-node.dist.config\.js$/.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'unused' }, ({ path }) => ({ contents: UNUSED[path] }));
  },
};
