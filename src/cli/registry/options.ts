// The flags of every command that reaches registries.
import type { Command } from 'commander';

export interface RegistryOptions {
  registryCa?: string[];
  registryMirror?: string[];
  plainHttp?: string[];
}

export interface ClientOptions extends RegistryOptions {
  authfile?: string;
  verifyKey?: string;
}

export function append(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function addRegistryOptions(command: Command): Command {
  return command
    .optionsGroup('Registries (each may be repeated):')
    .option('--registry-ca <file>', 'also trust the certificate authorities in this file', append)
    .option('--registry-mirror <source=mirror>', 'look for images below SOURCE below MIRROR first', append)
    .option('--plain-http <host>', 'allow this registry to answer without TLS, as loopback may', append);
}

/** For commands that run with a person's own credentials. */
export function addClientOptions(command: Command): Command {
  return addRegistryOptions(
    command
      .option('--authfile <file>', 'registry credentials (default: those of docker or podman login)')
      .option('--verify-key <file>', 'read a catalog image only if this cosign key has signed it'),
  );
}
