import { type ReactNode, useEffect } from 'react';
import { Link } from 'wouter';

interface PageHeadProps {
  title: string;
  trail?: { label: string; href: string }[];
  icon?: ReactNode;
  badge?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function PageHead({ title, trail, icon, badge, actions, children }: PageHeadProps) {
  useEffect(() => void (document.title = `${title} · Steward`), [title]);
  return (
    <>
      {trail && (
        <nav className="trail" aria-label="Breadcrumb">
          {trail.map(({ label, href }) => (
            <Link key={href} href={href}>
              {label}
            </Link>
          ))}
        </nav>
      )}
      <div className="page-head">
        {icon}
        <div className="page-title">
          <div className="row">
            <h1>{title}</h1>
            {badge}
          </div>
          {children && <p>{children}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
    </>
  );
}

export interface Tab {
  label: string;
  href: string;
  isCurrent: boolean;
  count?: number;
}

/** Tabs are links, since each view has an address of its own. */
export function Tabs({
  label,
  tabs,
  className = 'tabs',
}: {
  label: string;
  tabs: Tab[];
  className?: string;
}) {
  return (
    <nav className={className} aria-label={label}>
      {tabs.map((tab) => (
        <Link key={tab.label} href={tab.href} aria-current={tab.isCurrent ? 'page' : undefined}>
          {tab.label} {tab.count ? <span className="count">{tab.count}</span> : null}
        </Link>
      ))}
    </nav>
  );
}

export function Panel({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="panel">
      <div className="panel-head">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

/** A fact with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  const known = Object.entries(facts).filter(([, value]) => Boolean(value));
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The container is focusable, so that the keyboard can scroll what does not fit. */
export function Scroller(props: { label: string; className?: string; children: ReactNode }) {
  return (
    <div className={`scroller ${props.className ?? ''}`} role="group" aria-label={props.label} tabIndex={0}>
      {props.children}
    </div>
  );
}

export function Table({
  label,
  columns,
  children,
}: {
  label: string;
  columns: string[];
  children: ReactNode;
}) {
  return (
    <Scroller label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </Scroller>
  );
}
