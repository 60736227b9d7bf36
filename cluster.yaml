# An autoscaling cluster on AWS: `ray up cluster.yaml`. docs/clusters.md says what to fill in.
cluster_name: dataset-factory
max_workers: 40
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: dataset-factory  # the Dockerfile's image, under the name that you pushed it as
  container_name: factory
  run_options: [--ulimit nofile=65536:65536]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it plans and publishes, and must not be the node that an image crashes
    node_config:
      InstanceType: r7i.xlarge
      # A profile of yours that may use the buckets, start EC2 instances, and iam:PassRole the workers' role.
      IamInstanceProfile: {Name: dataset-factory-head}
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  cpu:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 16}
    node_config:
      InstanceType: c7a.4xlarge  # whole cores, with bfloat16, and 2 GB for each
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: dataset-factory-worker}  # a profile of yours that may use the buckets
      BlockDeviceMappings: *disk
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: dataset-factory-worker}
      BlockDeviceMappings: *disk

# The image has everything; Ray's defaults would install another Ray over it.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  # The dashboard stays on loopback; `ray dashboard cluster.yaml` reaches it over ssh.
  - ray start --head --port=6379 --object-manager-port=8076 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
