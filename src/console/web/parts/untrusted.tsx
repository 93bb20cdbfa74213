// All that a catalog supplies, other than plain text, is shown through this file.
import MarkdownIt from 'markdown-it';
import { type ReactNode, useMemo } from 'react';
import { Glyph } from './glyph.tsx';

/** Whole addresses only: a relative one would point into the console. */
const isSafeLink = (url: string) => /^(https?:\/\/|mailto:)/i.test(url);

const markdown = new MarkdownIt({ html: false, linkify: true });
const { rules } = markdown.renderer;

markdown.core.ruler.push('confine', ({ tokens }) => {
  const levels = [...new Set(tokens.flatMap(({ type, tag }) => (type === 'heading_open' ? tag : [])))].sort();
  let level = 2;
  for (const token of tokens) {
    // Headings fit below the page's own, and skip no level.
    if (token.type === 'heading_open') level = Math.min(3 + levels.indexOf(token.tag), level + 1, 6);
    if (token.type.startsWith('heading_')) token.tag = `h${level}`;
    // A column's alignment is an inline style, which the page's policy forbids.
    token.attrs =
      token.type === 'table_open'
        ? [['tabindex', '0']]
        : (token.attrs?.filter(([name]) => name !== 'style') ?? null);
  }
});
rules.image = (tokens, index) => markdown.utils.escapeHtml(tokens[index]?.content ?? '');
rules.link_open = (tokens, index) => {
  const url = String(tokens[index]?.attrGet('href'));
  const href = markdown.utils.escapeHtml(url);
  return isSafeLink(url) ? `<a href="${href}" target="_blank" rel="noopener noreferrer">` : '<a>';
};

export function Markdown({ text }: { text: string }) {
  const html = useMemo(() => markdown.render(text), [text]);
  return <div className="markdown" dangerouslySetInnerHTML={{ __html: html }} />;
}

export function OutwardLink({ url, children }: { url: string; children: ReactNode }) {
  if (!isSafeLink(url)) return <span>{children}</span>;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
      <Glyph name="outward" />
    </a>
  );
}
