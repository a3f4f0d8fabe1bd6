package store

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/tooltrail/tooltrail/internal/record"
)

// These look up what an erasure, a hold or an export is about, among the records that meet a condition.

// UIDs returns the uids of the records.
func (db *DB) UIDs(ctx context.Context, among record.Cond) (uids []uint32, err error) {
	err = db.row(ctx, sql("SELECT groupUniqArray(uid) FROM events ?", where(compile(among))), &uids)
	return uids, err
}

// SessionIDs returns, in order, those of the records' sessions that start with a prefix.
func (db *DB) SessionIDs(ctx context.Context, among record.Cond, prefix string) (ids []string, err error) {
	err = db.row(ctx, sql("SELECT arraySort(groupUniqArray(session)) FROM events ?", where(compile(among), sql("session != '' AND startsWith(session, ?)", prefix))), &ids)
	return ids, err
}

// OneCall returns how many calls or lone events the records are of, and the names of one record.
func (db *DB) OneCall(ctx context.Context, among record.Cond) (calls uint64, r record.Record, err error) {
	err = db.row(ctx, sql("SELECT uniqExact(uid, session, tool_use_id), any(uid), any(session), any(tool_use_id), any(id) FROM events ?", where(compile(among))),
		&calls, &r.UID, &r.Session, &r.ToolUseID, (*uuid.UUID)(&r.ID))
	return calls, r, err
}

// WithInputOf returns the ids of the records that have the same input as one of some others.
func (db *DB) WithInputOf(ctx context.Context, among, others record.Cond) (ids []string, err error) {
	err = db.row(ctx, sql("SELECT groupArray(toString(id)) FROM events ?",
		where(compile(among), sql("input != '' AND SHA256(input) GLOBAL IN (SELECT SHA256(input) FROM events ?)", where(compile(others))))), &ids)
	return ids, err
}

// LatestCalls returns the ids of up to a thousand calls, of those of the last day.
func (db *DB) LatestCalls(ctx context.Context, among record.Cond) (ids []string, err error) {
	err = db.row(ctx, sql("SELECT arrayMap(c -> c.2, groupArraySorted(1000)((-toUnixTimestamp64Milli(received), tool_use_id))) FROM events ?",
		where(compile(among), sql("tool_use_id != '' AND received > now() - 86400"))), &ids)
	return ids, err
}

// A Census counts records by what an erasure would do to them.
type Census struct {
	Records  uint64    `json:"records"` // whose content goes
	Already  uint64    `json:"already"` // that have none left
	Held     uint64    `json:"held"`    // that a hold keeps
	Sessions uint64    `json:"sessions"`
	Users    []string  `json:"users"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
}

// Census counts the records, of which holds keep some.
func (db *DB) Census(ctx context.Context, among, held record.Cond) (c Census, err error) {
	err = db.row(ctx, sql(`SELECT countIf(NOT gone AND NOT held), countIf(gone), countIf(NOT gone AND held), uniqExactIf(session, session != ''),
			arraySort(groupUniqArrayIf(user, user != '')), min(time), max(time)
		FROM (SELECT commitment != '' AS gone, (?) AS held, session, user, time FROM events ?)`, compile(held), where(compile(among))), fieldsOf(&c)...)
	return c, err
}
