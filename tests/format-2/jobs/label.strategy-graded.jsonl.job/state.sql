BEGIN TRANSACTION;
CREATE TABLE attempts (name TEXT PRIMARY KEY, digest TEXT NOT NULL, queries INTEGER NOT NULL);
INSERT INTO "attempts" VALUES('label.strategy-graded.partial.jsonl','9105078cf6f4fce4393c52bf69da64e450eb1981bb0738348497bbe564d5a629',1);
CREATE TABLE batches (token TEXT PRIMARY KEY, id TEXT, model TEXT NOT NULL, created REAL NOT NULL,
    size INTEGER NOT NULL, reserved REAL NOT NULL);
CREATE TABLE ledger (spent REAL NOT NULL);
INSERT INTO "ledger" VALUES(1.97e-05);
CREATE TABLE origin(listwise,format_1);
INSERT INTO "origin" VALUES(0,0);
CREATE TABLE requests (key TEXT PRIMARY KEY, model TEXT NOT NULL, request TEXT NOT NULL,
    bound REAL NOT NULL, tries INTEGER NOT NULL DEFAULT 0, batch TEXT, reply TEXT, error TEXT);
CREATE TABLE results (key BLOB PRIMARY KEY, final INTEGER NOT NULL, record TEXT NOT NULL);
INSERT INTO "results" VALUES(X'FFE167A7E10E10C34D09D5C03AA719D99600CC9B59405431E69D90B5E3866D9F',1,'{"order": [1, 10, 7, 9, 4, 0, 8, 3, 5, 6, 2, 11], "scores": [0.3333333333333333, 0.3333331333333333, 0.3333329333333333, 0.2222222222222222, 0.2222220222222222, 0.2222218222222222, 0.1111111111111111, 0.1111109111111111, 0.1111107111111111, 4e-07, 2e-07, 0.0], "unjudged": [], "graded": true, "grades": [1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0], "max_grade": 3, "score_kind": "relevance", "model": "openai:gpt-6-luna", "method": "GradedHeats(window=6, effort=''low'', final=False)", "prompt_hash": "142972b28f96f60c", "settled": 12, "problems": [], "status": "complete", "repairs": 0, "cuts": 0, "comparisons": 2, "echoes": 0}');
CREATE INDEX requests_by_batch ON requests (batch);
COMMIT;
PRAGMA user_version = 2;
