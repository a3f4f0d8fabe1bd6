WITH
    interrupts AS (SELECT * FROM events WHERE kind = 'Interrupt' AND ({{.Sessions}})),
    -- The earliest record wins a tie, so a later one cannot replace what was said.
    (rank -> bitShiftLeft(toUInt64(rank), 56) + bitXor(e.seq, 0xFFFFFFFFFFFFFF)) AS ranked,
    e.route != 'transcript' AS by_hook,
    e.kind != 'UserPromptSubmit' AS by_witness,
    -- Who knows best how the call ended.
    multiIf(
        e.kind IN ('PostToolUse', 'PostToolUseFailure', 'LoggerCall'), 5,
        e.outcome = '', e.kind = 'PostToolBatch',
        e.kind IN ('PreToolUse', 'PermissionDenied'), 4,
        e.kind = 'PostToolBatch', 3,
        2) AS end_rank,
    -- Who knows best what ran.
    transform(e.kind,
        ['PostToolUse', 'PostToolUseFailure', 'PermissionDenied', 'PostToolBatch', 'PreToolUse', 'TranscriptUse', 'UserPromptSubmit'],
        [7, 7, 6, 5, 4, 2, 0], 1) AS input_rank,
    -- Who knows best where it ran: an event after the call has the cwd after its cd.
    transform(e.kind, ['PreToolUse', 'TranscriptUse', 'TranscriptResult', 'UserPromptSubmit'], [4, 3, 2, 0], 1) AS place_rank,
    -- Paths are resolved against cwd, so a later witness is believed only if its input is new.
    ranked(if(input_rank = 7 AND NOT e.repeated, 5, place_rank) + 8 * (e.input_bytes > 0)) AS fact_rank,
    max(end_rank) AS best_end,
    argMax(e.outcome, ranked(end_rank)) AS claim,
    groupUniqArrayIf(8)(e.input, NOT e.repeated AND e.input != '' AND e.cut_bytes = 0) AS inputs,
    -- What the inputs say of each member. Fingerprints do not count, and of a
    -- relative path only the last name does.
    arrayDistinct(arrayFlatten(arrayMap(
        m -> if(m.1 IN ('file_path', 'notebook_path', 'path'),
            arrayFilter(p -> p.2 NOT IN ('', '.', '..', '~'), [
                (m.1, if(match(m.2, '^(/[^/.][^/]*|/[.][^/.][^/]*)+$'), m.2, '')),
                (m.1 || '/', basename(m.2))]),
            [(m.1, replaceRegexpAll(m.2, '\\[REDACTED:[^]]*]', ''))]),
        arrayFlatten(arrayMap(i -> JSONExtractKeysAndValues(i, 'String'), arrayFilter(i -> length(inputs) > 1, inputs)))))) AS members,
    arrayReverseSort(f -> (indexOf(['low', 'medium', 'high'], f.2), f.1), groupUniqArrayArray(arrayZip(e.rules, e.severities))) AS findings
SELECT
    minIf(e.time, by_witness) AS time,
    any(e.host) AS host,
    e.uid AS uid,
    coalesce(nullIf(max(e.user), ''), toString(e.uid)) AS user,
    maxIf(e.login_user, by_hook) AS login_user,
    e.session AS session,
    argMaxIf(e.prompt_id, ranked(place_rank), e.prompt_id != '') AS prompt_id,
    e.tool_use_id AS tool_use_id,
    maxIf(e.agent_id, by_witness) AS agent_id,
    maxIf(e.agent_type, by_witness) AS agent_type,
    argMax(e.cwd, ranked(place_rank)) AS cwd,
    argMaxIf(e.tool, ranked(input_rank), e.tool != '') AS tool,
    coalesce(nullIf(argMaxIf(e.input, ranked(input_rank + 8 * (e.cut_bytes = 0 AND input_rank = 7)), e.input != ''), ''), '{}') AS input,
    multiIf(
        best_end > 2 OR claim IN ('ok', 'failed', 'invalid'), claim,
        best_end = 1, 'denied', -- it is in a batch, and no hook saw it run
        (log, uid, session, prompt_id) IN (SELECT log, uid, session, prompt_id FROM interrupts WHERE outcome = 'denied'), 'denied',
        (log, uid, session, prompt_id) IN (SELECT log, uid, session, prompt_id FROM interrupts), 'interrupted',
        best_end = 2, claim,
        'unfinished') AS outcome,
    if(outcome = 'ok', '', argMaxIf(e.error, ranked(end_rank), e.error != '')) AS error,
    if(outcome = 'ok', maxIf(e.exit_code, NOT by_witness), argMaxIf(e.exit_code, ranked(end_rank), e.exit_code != 0)) AS exit_code,
    max(e.duration_ms) AS duration_ms,
    toBool(max(e.background)) AS background,
    argMaxIf(e.permission_mode, ranked(place_rank), e.permission_mode != '') AS permission_mode,
    argMaxIf(e.approval, ranked(end_rank), e.approval != '') AS approval,
    max(e.verdict) AS verdict,
    findings.1 AS rules,
    findings.2 AS severities,
    argMax(e.programs, fact_rank) AS programs,
    argMax(e.files_read, fact_rank) AS files_read,
    argMax(e.files_written, fact_rank) AS files_written,
    argMax(e.remotes, fact_rank) AS remotes,
    max(e.mcp_server) AS mcp_server,
    arraySort(groupUniqArrayArrayIf(e.secrets, by_witness)) AS secrets,
    JSONExtractString(maxIf(e.detail, e.tool IN ('Agent', 'Task') AND position(e.detail, '"spawned_agent"') > 0), 'spawned_agent') AS spawned_agent,
    multiIf(
        max(e.kind = 'TranscriptShell'), 'shell',
        NOT maxIf(by_hook, by_witness), 'transcript',
        min(by_hook), 'hooks',
        'both') AS seen_by,
    toBool(length(members) > length(arrayDistinct(members.1))
        OR minIf(e.tool, e.tool != '') != max(e.tool)
        OR maxIf(e.outcome = 'ok', end_rank != 3) AND maxIf(e.outcome IN ('failed', 'denied', 'invalid'), end_rank != 3)) AS disputed,
    argMax(e.cut_bytes, ranked(input_rank)) AS cut_bytes,
    toBool(max(e.commitment != '')) AS erased,
    e.log AS log,
    arraySort(groupArray(e.seq)) AS seqs{{.Columns}}
FROM
(
    SELECT * FROM events WHERE ({{.Events}}) AND {{.OfCall}}
) AS e
GROUP BY e.log, e.uid, e.session, e.tool_use_id, if(e.tool_use_id = '', e.seq, 0)
HAVING max(by_witness)
