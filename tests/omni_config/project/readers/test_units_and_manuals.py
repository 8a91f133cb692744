from tests.omni_config.project.readers.shown import place_of, shown


def test_a_unit(commands):
    unit = """
        [Service]
        Environment="MORE=--a 1" MODEL=m
        EnvironmentFile=-omni.env
        ExecStartPre=/bin/echo vllm serve m --omni
        ExecStart=/usr/bin/vllm serve forgotten --omni
        ExecStart=
        ExecStart=-/opt/venv/bin/vllm serve ${MODEL} \\
        # --commented \\
            --omni $MORE ${MORE} ${PORT} %i 5%% $UNSET '{"a": 1}'
    """
    (command,) = commands("omni@.service", unit, {"omni.env": "PORT=80"})
    assert shown(command) == "m --omni --a 1 '--a 1' 80 <%i> 5% <$UNSET> '{\"a\": 1}'"
    assert place_of(command, "--omni") == ("omni@.service", 9, 5)


def test_a_manual(commands):
    manual = """
        Run `vllm serve prose --omni`.

        ```bash
        export MODEL=first
        ```
        1. Then:
           ```sh title="serve"
           vllm serve $MODEL --omni \\
             --port <your port> ...
           ```

        ```console
        $ vllm serve second \\
        > --omni
        vllm serve output --omni
        ```
        ```python
        vllm serve python --omni
        ```
        ~~~yaml
        services: {a: {command: vllm serve third --omni}}
        ~~~
        ```yaml
        not: [yaml
        ```

            vllm serve fourth --omni
    """
    found = commands("README.md", manual)
    assert [shown(it) for it in found] == [
        "first --omni --port <<your port>> <...>",
        "second --omni",
        "third --omni",
        "fourth --omni",
    ]
    assert place_of(found[0], "--port") == ("README.md", 9, 6)


def test_the_environment_files_of_a_unit(commands):
    unit = "Environment=A=1 E=1\nEnvironmentFile=/etc/other\nEnvironmentFile=omni.env\n"
    unit += "ExecStart=vllm serve --omni ${A} ${B} ${C} ${D} ${E}"
    (command,) = commands("a.service", unit, {"omni.env": "A=$B # c\n B = 'd'\nC=e\\f\n#D=1\n"})
    assert shown(command) == "--omni '$B # c' d <$C> <${D}> <$E>"
