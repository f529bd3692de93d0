// What the server sends of traces, as far as the pages read it. Only the type checker reads this file.

type TraceUsage = Pick<Usage, 'calls' | 'uncounted_calls' | 'input_tokens' | 'output_tokens' | 'cost'>;
interface TraceItem {
  trace_id: string; name: string; gist: string | null; started_at: string; duration_ms: number; span_count: number;
  error_count: number; cancelled_runs: number; running: boolean; has_failure: boolean; usage: TraceUsage | null;
  found_span_id: string | null;
}
interface Trace { spans: Span[]; usage: TraceUsage | null; truncated: boolean }
interface Span {
  span_id: string; parent_id: string | null; name: string; kind: string; agent: string | null; gist: string | null;
  correlation_id: string | null; started_at: string; offset_ms: number; duration_ms: number; running: boolean;
  error: string | null; retried: boolean; attributes: Record<string, any>; usage: TraceUsage | null;
}
interface SpanPayloads { input: any; request: Record<string, any> | null; output: any }
interface ModelMessage { role: string; parts: MessagePart[]; finish_reason?: string; provider_finish_reason?: string }
interface MessagePart {
  type: string; content?: string; id?: string; name?: string; arguments?: unknown; response?: string;
  mime_type?: string; bytes?: number;
}
interface TraceSettings { capture_payloads: boolean; include: string[]; exclude: string[] }
interface Bucket { at: string; count: number; errors: number; p50_ms: number; p95_ms: number }
interface TraceStats {
  spans: number; traces: number; errors: number; bucket_seconds: number; series: Bucket[];
  operations: {
    name: string; kind: string; agent: string | null; count: number; errors: number; failures: number;
    p50_ms: number; p95_ms: number; p99_ms: number;
  }[];
  dependencies: {
    from: string; from_kind: string; to: string; to_kind: string; count: number; errors: number; failures: number;
  }[];
}
