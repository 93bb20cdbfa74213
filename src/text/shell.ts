// Commands that a person is invited to paste, and that contain names from catalogs or from other users.

/** One word to the shell, whatever characters it contains. */
export function shellWord(text: string): string {
  return /^[\w./:@+-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** An object as kubectl takes it. The name of a role may contain any character, and may look like a flag. */
export function kubectlObject(kind: string, name: string): string {
  const type = kind.toLowerCase();
  return name.startsWith('-') ? shellWord(`${type}/${name}`) : `${shellWord(type)} ${shellWord(name)}`;
}
