"""What a kubelet would make of a container's description."""

import re


def expand(text, variables):
    """`$$` is `$`, and `$(NAME)` is replaced if there is such a variable."""
    return re.sub(r"\$\$|\$\(([^)]*)\)", lambda match: variables.get(match[1], match[0]) if match[1] else "$", text)


def environment(container, pod_ip, secrets):
    variables, fields = {}, {"status.podIP": pod_ip, "metadata.namespace": "default"}
    for entry in container["env"]:
        source = entry.get("valueFrom")
        if source is None:
            variables[entry["name"]] = expand(entry["value"], variables)
        elif "fieldRef" in source:
            variables[entry["name"]] = fields[source["fieldRef"]["fieldPath"]]
        elif (reference := source["secretKeyRef"])["key"] in secrets or not reference.get("optional"):
            variables[entry["name"]] = secrets[reference["key"]]
    return variables


def command(container, variables):
    return [expand(token, variables) for token in (*container["command"], *container["args"])]


def mounted_files(pod, objects):
    """The text of each file that a ConfigMap puts into the pod's container, by path."""
    maps = {each["metadata"]["name"]: each["data"] for each in objects if each["kind"] == "ConfigMap"}
    sources = {volume["name"]: volume["configMap"] for volume in pod["volumes"] if "configMap" in volume}
    return {
        f"{mount['mountPath']}/{item['path']}": maps[source["name"]][item["key"]]
        for mount in pod["containers"][0]["volumeMounts"]
        if (source := sources.get(mount["name"]))
        for item in source["items"]
    }


def pods(objects):
    """Each Deployment's pod spec, by its name."""
    return {
        each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"
    }
