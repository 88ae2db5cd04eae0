import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import type { Broker } from '../client/broker.ts';

const HOST = createHash('sha256').update(hostname()).digest('hex').slice(0, 12);
/** Tells this process from an earlier one with the same id, as in a container that was restarted. */
const STARTED = Math.floor(performance.timeOrigin).toString(36);

/** Names a member after its process, so that a successor on the same host can tell that it is gone. */
export function instanceIdFor(unique: string): string {
  return `varve.${HOST}.${process.pid}.${STARTED}.${unique}`;
}

/**
 * Removes the members whose processes ran on this host and have ended, which spares the wait for their sessions.
 * It is safe to be wrong: a live member that is removed joins again, and the table's position keeps its rows from doubling.
 *
 * A static member's own last self goes too if it knew other partitions: the group would hand back its old share unchanged.
 */
export async function removePredecessors(
  coordinator: Broker,
  groupId: string,
  self: { instanceId: string | null; subscription: Buffer },
): Promise<void> {
  const { groups } = await coordinator.ask('describeGroups', [groupId], false);
  const ended = groups[0].members.filter(({ groupInstanceId: id, memberMetadata }) =>
    id === self.instanceId ? !self.subscription.equals(memberMetadata) : id && hasEnded(id),
  );
  if (ended.length > 0) await coordinator.ask('leaveGroup', groupId, ended);
}

function hasEnded(instanceId: string): boolean {
  const [, host, pid, started] = instanceId.split('.');
  if (host !== HOST) return false;
  if (Number(pid) === process.pid) return started !== STARTED;
  try {
    // Signal 0 sends nothing: it only asks whether the process exists.
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
