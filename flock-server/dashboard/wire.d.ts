// What the server sends, as far as the pages read it. Only the type checker reads this file.

type Counts = Record<string, number>;
type Schema = Record<string, any>;
type Params = Record<string, string | number | boolean | string[] | undefined>;

interface Me { name: string | null; is_operator: boolean }
interface FoundId { kind: 'cascade' | 'artifact' | 'run'; id: string; correlation_id: string }
interface ArtifactType { name: string; schema: Schema; is_input: boolean; is_output: boolean; decision: string | null }
interface Slot { type: string; count: number | null; rule?: 'maybe' | 'first'; notes: string[] }
interface Gate { inputs: Slot[]; conditions: { type: string; when: string }[] }
interface Agent {
  name: string; description: string; subscriptions: Gate[]; outputs: string[]; notes: string[];
  publishes: { type: string; notes: string[] }[]; approvals: { text: string }[];
  workflows: { name: string; agents: Agent[] }[];
}
interface Call { caller: string | null; outermost_correlation_id: string }
interface Artifact {
  id: string; type: string; payload: any; produced_by: string; created_at: string; correlation_id: string;
  visibility: { kind: string }; visibility_kind: string; tags: string[]; parents: string[];
  topic: string | null; handed_to: string | null; partition_key: string | null; answered_by: string | null;
  inner?: Call; reused_from?: string; preview?: { text: string; images: number; documents: number };
}
interface Lane { option: string | null; total: number; items: { decision: Artifact; subject: Artifact | null }[] }
/** A question has `agent`, and a missing input `agents` and `others`. */
interface InboxItem {
  id: string; subject: Artifact; decision?: Artifact; others?: Artifact[]; agent?: string; agents?: string[];
  correlation_id: string; answer_type: string; answer_schema: Schema; answerers?: string[]; may_answer?: boolean;
  asked_at: string; deadline: string | null; position: string | number | bigint;
}
interface Decision { choice: string | null; probabilities: Counts; threshold: number; refused?: boolean }
interface Usage {
  calls: number; uncounted_calls: number; input_tokens: number | null; cached_tokens: number; cache_write_tokens: number;
  output_tokens: number | null; reasoning_tokens: number; cost: number | null;
}
interface Failure { run_id: string; agent: string; kind: string; message: string }
interface Fallback { agent: string; attempts: number; kind: string; message: string }
interface Waiting {
  agent: string; correlation_id: string; text: string; for_person: boolean; holds: Counts; lacks: Counts;
  artifacts: string[];
}
interface Withheld { artifact_id: string; type: string; consumers: string[]; text: string; correlation_id?: string }
interface ToolCall { id: string; tool: string; arguments: unknown; outcome: string; answered_by: string | null }
type RunState = 'queued' | 'running' | 'waiting' | 'succeeded' | 'failed' | 'mended' | 'cancelled';
interface Run {
  id: string; agent: string; correlation_id: string; state: RunState; inputs: string[]; outputs: string[];
  started_at: string | null; finished_at: string | null; attempts: number; usage: Usage; reused_from?: string;
  superseded: boolean; failure: Failure | null; fallback: Fallback | null; reasoning: string | null;
  tool_calls: ToolCall[]; inner?: Call;
}
interface Activity {
  name: string; caller?: string; running: number; queued: number; succeeded: number; failed: number; usage: Usage;
  suspended: number; mended: number; cancelled: number; waiting_total: number; waiting: Waiting[];
  withheld_total: number; withheld: Withheld[];
}
interface Summary { total: number; by_type: Counts; by_producer: Counts }
interface Cascade {
  state: string; has_pending_work: boolean; artifact_count: number; active_runs: number; started_at: string | null;
  waiting: Waiting[]; failures: Failure[]; withheld: Withheld[]; stopped_by: string[]; usage: Usage; inner?: Call;
  rerun_of?: { correlation_id: string; from: string[]; left_out: string[]; publishes_left: number };
}
type FlockEvent =
  | { type: 'live' | 'lagged' | 'expired' | 'settled' | 'cancelled' }
  | { type: 'artifact'; artifact: Artifact }
  | { type: 'run_started' | 'run_retrying' | 'run_waiting' | 'tool_call' | 'text_reset'; run_id: string; agent: string }
  | { type: 'token'; run_id: string; agent: string; text: string }
  | { type: 'run_finished'; run: Run };

/** A route of the OpenAPI document. */
interface Operation {
  method: string; path: string; summary: string; tags: string[]; requestBody?: Schema; responses: Schema;
  parameters: { name: string; in: string; description?: string; schema: Schema }[];
}
