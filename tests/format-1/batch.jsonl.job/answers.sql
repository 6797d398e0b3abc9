BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'4DB795C0298BA97BD29DC77A4C5C9C185C781702217BE29D06268C33E116B29C','openai:gpt-6-luna',1799079033,'{"text": "[4] > [8] > [3] > [2] > [9] > [11] > [10] > [7] > [5] > [6] > [1] > [12]", "input_tokens": 127, "output_tokens": 47}');
INSERT INTO "answers" VALUES(X'5B60C265E1DA2623818DD1C96BF74F1CF7DC1248DE37513520C27C4A90B53F1A','openai:gpt-6-luna',1799079033,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8] > [7] > [2]", "input_tokens": 132, "output_tokens": 51}');
INSERT INTO "answers" VALUES(X'992353185BC43CAD85A6F85397FE47C0D73D2F1A13A51F9C43F19BBF33FB67EF','openai:gpt-6-luna',1799079033,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6] > [12]", "input_tokens": 127, "output_tokens": 47}');
INSERT INTO "answers" VALUES(X'BECEC8908DB7F4F63155D995396657362EA1AB216C80B70837FD896A78323D5D','openai:gpt-6-luna',1799079033,'{"text": "[5] > [12] > [10] > [8] > [9] > [6] > [11] > [7] > [3] > [4] > [13] > [2] > [1]", "input_tokens": 132, "output_tokens": 51}');
COMMIT;
PRAGMA user_version = 1;
