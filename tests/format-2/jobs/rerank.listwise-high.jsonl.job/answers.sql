BEGIN TRANSACTION;
CREATE TABLE answers (
    key BLOB PRIMARY KEY, model TEXT NOT NULL, created INTEGER NOT NULL, reply TEXT NOT NULL
) WITHOUT ROWID;
INSERT INTO "answers" VALUES(X'2E4EF11E0632258F341C8F74816DEBB00B0E97BDCED2C67CA3998298738AEC97','openai:gpt-6-luna',1799401695,'{"text": "[9] > [7] > [8] > [5] > [3] > [1] > [4] > [2] > [10] > [11] > [6]", "input_tokens": 155, "output_tokens": 22}');
INSERT INTO "answers" VALUES(X'302753D1E6E7D86243D18B13A8E840297A1F6CF281315CE9DB0D1D5C4D055827','openai:gpt-6-luna',1799401695,'{"text": "[6] > [19] > [13] > [11] > [12] > [8] > [18] > [10] > [4] > [5] > [20] > [2] > [1] > [9] > [14] > [7] > [3] > [15] > [17] > [16]", "input_tokens": 198, "output_tokens": 43}');
INSERT INTO "answers" VALUES(X'3A6CA3E1E99DFBC65EB9E8C445DF1EE93ED3EF7730F56C5CE61931339E8EA229','openai:gpt-6-luna',1799401695,'{"text": "[4] > [9] > [3] > [13] > [1] > [5] > [2] > [11] > [10] > [8] > [6]", "input_tokens": 161, "output_tokens": 23}');
INSERT INTO "answers" VALUES(X'5588ED408628A817E1CDC7AD5C53FB89E80FFAE38C48A1604931D1CE6AA0956B','openai:gpt-6-luna',1799401695,'{"text": "[11] > [7] > [10] > [6] > [4] > [2] > [1] > [5] > [3] > [9]", "input_tokens": 150, "output_tokens": 20}');
INSERT INTO "answers" VALUES(X'5EC836FDFC381318C24C44DBACE018F14E5C5639F154B71E4FB49924C177AD8D','openai:gpt-6-luna',1799401695,'{"text": "[4] > [12] > [11] > [6] > [3] > [13] > [1] > [5] > [9] > [10] > [8]", "input_tokens": 162, "output_tokens": 23}');
INSERT INTO "answers" VALUES(X'6F286673FB7339362E679A4131748B80B64D19CF5364EA639FE37EAEDAD5B7CA','openai:gpt-6-luna',1799401695,'{"text": "[12] > [7] > [8] > [5] > [11] > [6] > [3] > [1] > [9] > [4] > [10]", "input_tokens": 156, "output_tokens": 23}');
INSERT INTO "answers" VALUES(X'8E8070BEF76B259045C55B473CE89B6E562977E0170CB0C3E3A34C18BFFF7BF4','openai:gpt-6-luna',1799401695,'{"text": "[11] > [8] > [7] > [5] > [3] > [4] > [1] > [2] > [10] > [9]", "input_tokens": 150, "output_tokens": 20}');
INSERT INTO "answers" VALUES(X'A3420179E289497BE4AE9320B623EA1D0E787F10D10EA86D93ECA0DB978A46B8','openai:gpt-6-luna',1799401695,'{"text": "[11] > [10] > [12] > [4] > [1] > [9] > [3] > [5] > [8] > [2] > [6]", "input_tokens": 156, "output_tokens": 23}');
INSERT INTO "answers" VALUES(X'B8762174E6764E3553C505D7BF88595F2D9740F77BD0ADFCC61DDF839B96A470','openai:gpt-6-luna',1799401695,'{"text": "[15] > [2] > [8] > [10] > [9] > [13] > [3] > [11] > [17] > [16] > [1] > [19] > [20] > [12] > [7] > [14] > [18] > [6] > [4] > [5]", "input_tokens": 198, "output_tokens": 43}');
INSERT INTO "answers" VALUES(X'CA1529BB889A87DA7A6A566BBA5DDB433457ACA02054C2F2158730A60679F7FE','openai:gpt-6-luna',1799401695,'{"text": "[2] > [6] > [4] > [10] > [11] > [1] > [5] > [8] > [3] > [9]", "input_tokens": 150, "output_tokens": 20}');
INSERT INTO "answers" VALUES(X'F7D585A490598D3F22E6E89CB235A1518747856225FBF5EB51CD7C78A4D2E26E','openai:gpt-6-luna',1799401695,'{"text": "[2] > [7] > [6] > [3] > [1] > [11] > [4] > [8] > [9] > [10]", "input_tokens": 150, "output_tokens": 20}');
COMMIT;
PRAGMA user_version = 1;
