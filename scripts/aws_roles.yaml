AWSTemplateFormatVersion: "2010-09-09"
Description: The instance roles that cluster.yaml names. Both reach one bucket, and the head also launches workers.

Parameters:
  Bucket:
    Type: String
    Description: The name of an existing bucket, for prepared data and results.
    AllowedPattern: "[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]"
  ClusterName:
    Type: String
    Description: The cluster_name in cluster.yaml. The head can terminate no other instances.
    Default: mlebench-ray

Resources:
  BucketAccess:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:ListBucket, s3:GetBucketLocation]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}"}
          - Effect: Allow
            Action: [s3:GetObject, s3:PutObject, s3:DeleteObject, s3:AbortMultipartUpload]
            Resource: {Fn::Sub: "arn:${AWS::Partition}:s3:::${Bucket}/*"}

  WorkerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: BucketAccess}]

  HeadRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: sts:AssumeRole}
      ManagedPolicyArns: [{Ref: BucketAccess}]
      Policies:
        - PolicyName: autoscaler
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["ec2:Describe*", ec2:RunInstances]
                Resource: "*"
              - Effect: Allow
                Action: ec2:CreateTags
                Resource: "*"
                Condition:
                  StringEquals: {ec2:CreateAction: RunInstances}
              - Effect: Allow
                Action: [ec2:CreateTags, ec2:TerminateInstances]
                Resource: "*"
                Condition:
                  StringEquals:
                    aws:ResourceTag/ray-cluster-name: {Ref: ClusterName}
              - Effect: Allow
                Action: iam:PassRole
                Resource: {Fn::GetAtt: [WorkerRole, Arn]}
              # To look up the image.
              - Effect: Allow
                Action: ssm:GetParameters
                Resource: {Fn::Sub: "arn:${AWS::Partition}:ssm:*:*:parameter/aws/service/deeplearning/*"}
              # An account's first spot request creates this role.
              - Effect: Allow
                Action: iam:CreateServiceLinkedRole
                Resource: "*"
                Condition:
                  StringEquals: {iam:AWSServiceName: spot.amazonaws.com}

  WorkerProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: mlebench-ray-worker
      Roles: [{Ref: WorkerRole}]

  HeadProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      InstanceProfileName: mlebench-ray-head
      Roles: [{Ref: HeadRole}]
