import { CAPABILITY_LEVELS, type CapabilityLevel } from '../../../browse/model.ts';

const reaches = (level: CapabilityLevel, step: number) => step <= CAPABILITY_LEVELS.indexOf(level);

export function CapabilityMeter({ level }: { level: CapabilityLevel }) {
  return (
    <span className="meter">
      <span aria-hidden="true">
        {CAPABILITY_LEVELS.map((name, step) => (
          <i key={name} className={reaches(level, step) ? 'reached' : undefined} />
        ))}
      </span>
      {level}
    </span>
  );
}

export function CapabilityLadder({ level }: { level: CapabilityLevel }) {
  return (
    <ol className="ladder">
      {CAPABILITY_LEVELS.map((name, step) => (
        <li key={name} className={reaches(level, step) ? 'reached' : undefined}>
          {name} {!reaches(level, step) && <span className="unseen">(not reached)</span>}
        </li>
      ))}
    </ol>
  );
}
