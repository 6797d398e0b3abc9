BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'7043326FECA0DF1D1E0C6111B914FC022173EC9162E61DE8E8F944056452F0AD','openai:gpt-6-luna',1799401699,'{"text": "[2] > [18] > [12] > [8] > [11] > [4] > [17] > [6] > [1] > [20] > [5] > [13] > [3] > [14] > [16] > [15] > [10] > [7] > [9] > [19]", "input_tokens": 197, "output_tokens": 43}');
INSERT INTO "answers" VALUES(X'7F17801C9332069FD70BEF17D7CA81A4B4A44A172BC8AF3DCC2B3F928E884968','openai:gpt-6-luna',1799401699,'{"text": "[6] > [7] > [8] > [9] > [10] > [11] > [12] > [13] > [5] > [14] > [15] > [2] > [1] > [4] > [3]", "input_tokens": 169, "output_tokens": 32}');
INSERT INTO "answers" VALUES(X'EF4E24834B66CDCF906F0526021A9B13352713EA9443D5865E9C3F69ABDEE48A','openai:gpt-6-luna',1799401699,'{"text": "[18] > [16] > [14] > [17] > [19] > [3] > [9] > [12] > [1] > [2] > [13] > [4] > [10] > [20] > [11] > [7] > [5] > [15] > [6] > [8]", "input_tokens": 198, "output_tokens": 43}');
COMMIT;
PRAGMA user_version = 1;
