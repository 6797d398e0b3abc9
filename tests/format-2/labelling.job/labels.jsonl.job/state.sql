BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('labels.partial.jsonl','4b218136ab3efaa9d20c1b256367a3de5f886cf7ebc06ee7a43fe4b88e3c26a6',3);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.694);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'563EC7BB6AC04E0ED8742F764A5AC1372CE2EA5150CD2526D5FA9351C9B4BEA8',1,'{"order": [0, 3, 1, 2], "scores": [1.0, 0.6666666666666666, 0.3333333333333333, 0.0], "unjudged": [], "graded": true, "grades": [3, 2, 1, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
INSERT INTO "results" VALUES(X'7ADEC8251DA299F2C610F55D92B049DD08143F06326BB24416E545AE15BEDD28',1,'{"order": [3, 1, 0, 2], "scores": [1.0, 0.6666666666666666, 0.3333333333333333, 0.0], "unjudged": [], "graded": true, "grades": [3, 2, 1, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
INSERT INTO "results" VALUES(X'96FABD7E4E2D8081444943A0319C70798A968421CF84AA6AF3A5B72D3634E796',1,'{"order": [1, 2, 3, 0], "scores": [1.0, 0.6666666666666666, 0.3333333333333333, 0.0], "unjudged": [], "graded": true, "grades": [3, 2, 1, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "Pointwise(scale=''grade'', fuse=False)", "prompt_hash": "be42b760732204b7", "settled": 4, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 0, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
