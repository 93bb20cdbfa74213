// The Deployments that the API server calls, as webhooks or as aggregated APIs, and how it reaches them.
import { createHash } from 'node:crypto';
import type { Csv } from '../api/csv.ts';
import { shortened } from '../meta/hash.ts';
import type { Certificate, Installation } from './installation.ts';

export const DEFAULT_PORT = 443;

export interface Port {
  name: string;
  port: number;
  targetPort: number | string;
}

/** The ports to serve, by Deployment. */
export function endpointsOf({ spec }: Csv): Map<string, Port[]> {
  const definitions: { deploymentName?: string; containerPort?: number; targetPort?: number | string }[] = [
    ...(spec.apiservicedefinitions?.owned ?? []),
    ...(spec.webhookdefinitions ?? []),
  ];
  const endpoints = new Map<string, Port[]>();
  for (const { deploymentName = '', containerPort, targetPort } of definitions) {
    const port = containerPort || DEFAULT_PORT;
    const ports = endpoints.get(deploymentName) ?? [];
    if (ports.some((known) => known.port === port)) continue;
    endpoints.set(deploymentName, [...ports, { name: String(port), port, targetPort: targetPort || port }]);
  }
  return endpoints;
}

export function serviceName(deployment: string): string {
  return shortened(`${deployment.replaceAll('.', '-')}-service`);
}

export function certificateSecretName(deployment: string): string {
  return `${serviceName(deployment)}-cert`;
}

export function caHash({ authority }: Certificate): string {
  return createHash('sha256').update(authority).digest('hex');
}

export function clientConfigFor(
  { deploymentName = '', containerPort }: { deploymentName?: string; containerPort?: number },
  { csv, certificates }: Installation,
  path?: string,
) {
  const trusted = certificates?.get(deploymentName)?.trusted;
  return {
    service: {
      name: serviceName(deploymentName),
      namespace: csv.metadata.namespace,
      path,
      port: containerPort || DEFAULT_PORT,
    },
    caBundle: trusted && Buffer.from(trusted).toString('base64'),
  };
}
