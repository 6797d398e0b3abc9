BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0879CAC3CBA72B09337F5A2A3B098D64EB5B14C01C534E91B4D31208B77405B5','openai:gpt-6-luna',1799401709,'{"text": "[1] > [5] > [6] > [4] > [2] > [3]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'1E8D8CD3FBA05133CC2F2CA0F887CBC23109F5EAE818D0F1EEEC2377AD4285CB','openai:gpt-6-luna',1799401708,'{"text": "[1] > [4] > [5] > [2] > [3] > [6]", "input_tokens": 115, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'7D95F6E0BB460F7D2CFB6E8FB52B7B95B20020A037322459C4399D53D19C203D','openai:gpt-6-luna',1799401708,'{"text": "[6] > [5] > [3] > [1] > [4] > [2]", "input_tokens": 114, "output_tokens": 12}');
COMMIT;
PRAGMA user_version = 1;
