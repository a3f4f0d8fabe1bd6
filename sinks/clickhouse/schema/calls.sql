SELECT
    time,
    host,
    uid,
    if(user_name = '', toString(uid), user_name) AS user,
    login_user,
    session,
    prompt_id,
    tool_use_id,
    agent_id,
    agent_type,
    cwd,
    tool,
    if(best_input = '', '{}', best_input) AS input,
    multiIf(best_end > 2 OR claim IN ('ok', 'failed', 'invalid'), claim,
        best_end = 1, 'denied', -- it is in a batch, and no hook saw it run
        (log, uid, session, prompt_id, 'denied') IN {{.Interrupts}}, 'denied',
        (log, uid, session, prompt_id, 'interrupted') IN {{.Interrupts}}, 'interrupted',
        best_end = 2, claim, 'unfinished') AS outcome,
    if(claim = 'ok', '', best_error) AS error,
    if(claim = 'ok', later_code, best_code) AS exit_code,
    duration_ms,
    background,
    permission_mode,
    approval,
    verdict,
    findings.1 AS rules,
    findings.2 AS severities,
    programs,
    files_read,
    files_written,
    remotes,
    mcp_server,
    secrets,
    spawned_agent,
    seen_by,
    toBool(at_odds OR arrayUniq(members) > arrayUniq(members.1)) AS disputed,
    cut_bytes,
    erased,
    log,
    seqs,
    bytes AS input_bytes
FROM
(
SELECT
    e.log AS log,
    e.uid AS uid,
    e.session AS session,
    e.tool_use_id AS tool_use_id,
    minIf(e.time, by_witness) AS time,
    any(e.host) AS host,
    max(e.user) AS user_name,
    maxIf(e.login_user, by_hook) AS login_user,
    argMaxIf(e.prompt_id, place_rank, e.prompt_id != '') AS prompt_id,
    maxIf(e.agent_id, by_witness) AS agent_id,
    maxIf(e.agent_type, by_witness) AS agent_type,
    argMax(e.cwd, place_rank) AS cwd,
    argMaxIf(e.tool, input_rank, e.tool != '') AS tool,
    argMaxIf(e.input, input_rank, e.input != '') AS best_input,
    toUInt8(ceil(max(end_rank))) AS best_end,
    argMax(e.outcome, end_rank) AS claim,
    argMaxIf(e.error, end_rank, e.error != '') AS best_error,
    argMaxIf(e.exit_code, end_rank, e.exit_code != 0) AS best_code,
    maxIf(e.exit_code, NOT by_witness) AS later_code,
    max(e.duration_ms) AS duration_ms,
    max(e.background) AS background,
    argMaxIf(e.permission_mode, place_rank, e.permission_mode != '') AS permission_mode,
    argMaxIf(e.approval, end_rank, e.approval != '') AS approval,
    max(e.verdict) AS verdict,
    arrayReverseSort(f -> (indexOf(['low', 'medium', 'high'], f.2), f.1), groupUniqArrayArray(arrayZip(e.rules, e.severities))) AS findings,
    argMax(e.programs, fact_rank) AS programs,
    argMax(e.files_read, fact_rank) AS files_read,
    argMax(e.files_written, fact_rank) AS files_written,
    argMax(e.remotes, fact_rank) AS remotes,
    max(e.mcp_server) AS mcp_server,
    arraySort(groupUniqArrayArrayIf(e.secrets, by_witness)) AS secrets,
    JSONExtractString(maxIf(e.detail, e.tool IN ('Agent', 'Task') AND position(e.detail, '"spawned_agent"') > 0), 'spawned_agent') AS spawned_agent,
    multiIf(max(e.kind = 'TranscriptShell'), 'shell', NOT maxIf(by_hook, by_witness), 'transcript', min(by_hook), 'hooks', 'both') AS seen_by,
    -- A batch only guesses the outcome from the output's text, so it disputes nothing.
    minIf(e.tool, e.tool != '') != max(e.tool) OR
        maxIf(e.outcome = 'ok', e.kind != 'PostToolBatch') AND maxIf(e.outcome IN ('failed', 'denied', 'invalid'), e.kind != 'PostToolBatch') AS at_odds,
    -- What differing inputs say of each member. Fingerprints do not count, and of a
    -- relative path only the last name does.
    arrayFlatten(arrayMap(m -> if(m.1 IN ('file_path', 'notebook_path', 'path'),
            arrayFilter(p -> p.2 NOT IN ('', '.', '..', '~'), [(m.1, if(match(m.2, '^(/[^/.][^/]*|/[.][^/.][^/]*)+$'), m.2, '')), (m.1 || '/', basename(m.2))]),
            [(m.1, replaceRegexpAll(m.2, '\\[REDACTED:[^]]*]', ''))]),
        arrayFlatten(arrayMap(i -> JSONExtractKeysAndValues(i, 'String'), arrayResize(
            groupUniqArrayIf(8)(e.input, NOT e.repeated AND e.input != '' AND e.cut_bytes = 0) AS inputs, length(inputs) * (length(inputs) > 1)))))) AS members,
    argMax(e.cut_bytes, input_rank) AS cut_bytes,
    toBool(max(e.commitment != '')) AS erased,
    sum(e.input_bytes) AS bytes,
    arraySort(groupArray(e.seq)) AS seqs
FROM
(
SELECT
    *,
    route != 'transcript' AS by_hook,
    kind != 'UserPromptSubmit' AS by_witness,
    -- Among equals the earliest record wins, so a later one cannot replace what was said.
    seq / 1e14 AS lateness,
    -- Who knows best how the call ended.
    multiIf(kind IN ('PostToolUse', 'PostToolUseFailure', 'LoggerCall'), 5, outcome = '', kind = 'PostToolBatch',
        kind IN ('PreToolUse', 'PermissionDenied'), 4, kind = 'PostToolBatch', 3, 2) - lateness AS end_rank,
    -- Who knows best what ran.
    transform(kind, ['PostToolUse', 'PostToolUseFailure', 'PermissionDenied', 'PostToolBatch', 'PreToolUse', 'TranscriptUse', 'UserPromptSubmit'],
        [7, 7, 6, 5, 4, 2, 0], 1) - lateness AS input_rank,
    -- Who knows best where it ran: an event after the call has the cwd after its cd.
    transform(kind, ['PreToolUse', 'TranscriptUse', 'TranscriptResult', 'UserPromptSubmit'], [4, 3, 2, 0], 1) - lateness AS place_rank,
    -- Paths are resolved against cwd, so the end's are believed only if its input is new.
    place_rank + 4 * (kind IN ('PostToolUse', 'PostToolUseFailure') AND NOT repeated) + 8 * (input_bytes > 0) AS fact_rank
FROM events WHERE {{.Events}}
) AS e GROUP BY e.log, e.uid, e.session, e.tool_use_id, if(e.tool_use_id = '', e.seq, 0) HAVING max(by_witness)
)
