# Compares orlop's Summary with the kubelet's, field by field, and lists what differs.
# The input is {ours, theirs}. docs/statistics.md lists the differences that are deliberate.

def by_name(name): map({key: name, value: .}) | from_entries;

# Lists become objects, so that a path names a field.
def keyed:
  .pods |= by_name(.podRef.name)
  | walk(if type == "object" then
      reduce ("containers", "systemContainers", "volume", "interfaces") as $list
        (.; if has($list) then .[$list] |= (. // [] | by_name(.name)) else . end)
    else . end);

def fields: keyed | [paths(type != "object") as $path | {key: ($path | join(".")), value: getpath($path)}]
  | from_entries;

def Mi($count): $count * 1048576;

# What only one side has.
def only_theirs($path; $value):
  # Zeros for what cgroup v1 does not count.
  ($path | test("\\.io\\.time$")) or ($value == 0 and ($path | test("\\.psi\\.")))
  # Zeros from a runtime that says nothing of swap.
  or ($value == 0 and ($path | test("containers\\..*\\.swapAvailableBytes$")));

# How far two numbers may be apart; null where they are not compared. The kubelet's readings are up
# to 20 s old, and the node also runs whatever else this machine is doing.
def tolerance($path; $value):
  def at($pattern): $path | test($pattern);
  if at("\\.psi\\.|^node\\.(cpu\\.usageNanoCores|memory\\.\\w*[fF]aults)") then null
  elif at("^node\\.cpu") then 20e9 * $cores
  elif at("^node\\.memory") then Mi(1024)
  elif at("^node\\.rlimit\\.curproc") then 500
  elif at("^node\\.network\\..*Bytes$") then 16384
  elif at("(busy|systemContainers\\.pods)\\..*usageNanoCores$") then 0.4e9
  elif at("(busy|systemContainers\\.pods)\\..*usageCoreNanoSeconds$") then 21e9
  elif at("usageNanoCores$") then 0.05e9
  elif at("usageCoreNanoSeconds$") then 0.1e9
  # The kubelet does not count the page faults of a cgroup's children.
  elif at("^(pods\\.[^.]*|node\\.systemContainers\\.pods)\\.memory\\.\\w*[fF]aults$") then null
  elif at("[fF]aults$") then 100
  elif at("systemContainers\\.pods\\.memory") then Mi(32)
  elif at("\\.memory\\.") then Mi(2)
  # The kubelet counts the limit on memory as swap.
  elif at("^pods\\..*swapAvailableBytes$") then null
  elif at("\\.network\\..*Bytes$") then 4096
  elif at("\\.volume\\.(data|local|memory|kube-api-access[^.]*)\\.") then 0
  # These are of this machine's own filesystem.
  elif at("\\.availableBytes$|^node\\.fs\\.usedBytes$") then Mi(4096)
  elif at("\\.inodesFree$|^node\\.fs\\.inodesUsed$") then 50000
  elif at("^node\\.runtime\\..*usedBytes$") then Mi(1)
  elif at("^node\\.runtime\\..*inodesUsed$") then 100
  # orlop also counts the logs of containers that have ended.
  elif at("^pods\\.crashing\\.ephemeral-storage\\.inodesUsed$") then 4
  else 0 end;

def agree($path; $ours; $theirs):
  if $path | test("\\.time$") then true
  elif $path | test("^node\\..*startTime$") then
    ($ours | fromdate) - ($theirs | fromdate) | fabs <= 5
  elif ($ours | type) == "number" then
    tolerance($path; $theirs) as $most | $most == null or ($ours - $theirs | fabs) <= $most
  else $ours == $theirs end;

(.ours | fields) as $ours | (.theirs | fields) as $theirs
| ($ours + $theirs | keys[]) as $path
| select(
    if $ours[$path] == null then only_theirs($path; $theirs[$path]) | not
    elif $theirs[$path] == null then true
    else agree($path; $ours[$path]; $theirs[$path]) | not end)
| "\($path): orlop \($ours[$path]), kubelet \($theirs[$path])"
