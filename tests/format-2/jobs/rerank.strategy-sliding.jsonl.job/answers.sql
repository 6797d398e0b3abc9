BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'06560CC65E11B2A818F8996648A7DCC138D85C1C0A640BF0FB436649243D2617','openai:gpt-6-luna',1799401694,'{"text": "[1] > [2] > [3] > [4] > [5] > [6]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'2494A7946B341636E7FE10BE762900FAD26E344C6F71DAEBA711F4C61404FB59','openai:gpt-6-luna',1799401694,'{"text": "[2] > [1] > [3] > [4] > [5] > [6]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'731A4DC5543652FD09EFF76ECA700500D87541000BC228E0B799A4DDAF1DAA54','openai:gpt-6-luna',1799401694,'{"text": "[4] > [6] > [1] > [3] > [5] > [2]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'83154B445067A43FAEFBC936C6137B4EBA2EB38FD32E5E80D0F3697DE2171831','openai:gpt-6-luna',1799401694,'{"text": "[2] > [5] > [3] > [6] > [4] > [1]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'8E63FD2CB5B597B1F6EADE2BA1BE60FDEDEE84AFFA748C1547C05DA8AABB0CEA','openai:gpt-6-luna',1799401694,'{"text": "[1] > [2] > [3] > [4] > [5] > [6]", "input_tokens": 114, "output_tokens": 12}');
COMMIT;
PRAGMA user_version = 1;
