BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'0879CAC3CBA72B09337F5A2A3B098D64EB5B14C01C534E91B4D31208B77405B5','openai:gpt-6-luna',1799401694,'{"text": "[1] > [5] > [6] > [4] > [2] > [3]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'1E8D8CD3FBA05133CC2F2CA0F887CBC23109F5EAE818D0F1EEEC2377AD4285CB','openai:gpt-6-luna',1799401694,'{"text": "[1] > [4] > [5] > [2] > [3] > [6]", "input_tokens": 115, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'3891C23B559CFE99731CE4561F3ADA7E6BB277E17A4DAF5A3E6073302F2A11B8','openai:gpt-6-luna',1799401694,'{"text": "[1] > [3] > [6] > [5] > [2] > [4]", "input_tokens": 115, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'4AB011ADE53812FD1A32AF1CDC1F9ADE4FD2A942018E6B04915622A24F398A6E','openai:gpt-6-luna',1799401694,'{"text": "[1] > [2] > [3]", "input_tokens": 99, "output_tokens": 6}');
INSERT INTO "answers" VALUES(X'7D95F6E0BB460F7D2CFB6E8FB52B7B95B20020A037322459C4399D53D19C203D','openai:gpt-6-luna',1799401694,'{"text": "[6] > [5] > [3] > [1] > [4] > [2]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'C4C17C0196B98AA2417528CEE8D576F240EE5B0AC61229C98424837FD7C2A5FB','openai:gpt-6-luna',1799401694,'{"text": "[6] > [3] > [1] > [5] > [2] > [4]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'EABF73E4A240ADABA4F98E8F84C9D09CA0ABE9F0342BE43B7E6BCFBF46EEC7AC','openai:gpt-6-luna',1799401694,'{"text": "[1] > [3] > [4] > [5] > [6] > [2]", "input_tokens": 114, "output_tokens": 12}');
INSERT INTO "answers" VALUES(X'EF290F25C82F941DE4040CB97669C4D31A2F6262E5877F391377D8DC181FEA6A','openai:gpt-6-luna',1799401694,'{"text": "[2] > [3] > [1]", "input_tokens": 98, "output_tokens": 6}');
COMMIT;
PRAGMA user_version = 1;
