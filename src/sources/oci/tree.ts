// The file system that layers add up to, in memory. No name from an image meets the disk until all are known.

export type Leaf = { type: 'file'; staged: string; size: number } | { type: 'link'; target: string[] };
export type Folder = { type: 'folder'; children: Map<string, Node> };
/** `layer` is the last one that wrote it, or anything below it. */
export type Node = (Leaf | Folder) & { layer: number };

const WHITEOUT = '.wh.';
const OPAQUE = '.wh..wh..opq';

/** As in a container, `..` stops at the root. */
export function segmentsOf(path: string, from: readonly string[] = []): string[] {
  const segments = path.startsWith('/') ? [] : [...from];
  for (const segment of path.split('/')) {
    if (segment === '..') segments.pop();
    else if (segment !== '' && segment !== '.') segments.push(segment);
  }
  return segments;
}

export function startsWith(path: readonly string[], prefix: readonly string[]): boolean {
  return prefix.every((segment, index) => path[index] === segment);
}

export class Tree {
  /** The layer that is being applied. */
  layer = 0;
  /** How many nodes were ever made. */
  created = 0;
  readonly #root: Node = { type: 'folder', children: new Map(), layer: 0 };

  get(path: readonly string[]): Node | undefined {
    let node: Node | undefined = this.#root;
    for (const name of path) node = node?.type === 'folder' ? node.children.get(name) : undefined;
    return node;
  }

  /** Replaces whatever is in the way, so that nothing is ever below a link. */
  addFolder(path: readonly string[]): Folder {
    let folder = this.#root as Folder;
    for (const name of path) {
      let child = folder.children.get(name);
      if (child?.type !== 'folder') {
        folder.children.set(name, (child = { type: 'folder', children: new Map(), layer: this.layer }));
        this.created++;
      }
      child.layer = this.layer;
      folder = child;
    }
    return folder;
  }

  add(path: readonly string[], leaf: Leaf): void {
    const name = path.at(-1);
    if (name) this.addFolder(path.slice(0, -1)).children.set(name, { ...leaf, layer: this.layer });
    this.created++;
  }

  /** Tells whether the path was a whiteout. A whiteout hides only what lower layers made, wherever it is in its layer. */
  applyWhiteout(path: readonly string[]): boolean {
    const name = path.at(-1);
    if (!name?.startsWith(WHITEOUT)) return false;
    const parent = this.get(path.slice(0, -1));
    if (parent?.type === 'folder')
      this.#hide(parent, name === OPAQUE ? [...parent.children.keys()] : [name.slice(WHITEOUT.length)]);
    return true;
  }

  #hide(folder: Folder, names: string[]): void {
    for (const name of names) {
      const child = folder.children.get(name);
      if (child && child.layer < this.layer) folder.children.delete(name);
      else if (child?.type === 'folder') this.#hide(child, [...child.children.keys()]);
    }
  }
}
